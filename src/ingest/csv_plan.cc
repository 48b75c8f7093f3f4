#include "ingest/csv_plan.h"

#include <algorithm>
#include <utility>

#include "ingest/csv_names.h"
#include "ingest/formats.h"
#include "ingest/infer_schema.h"
#include "ingest/list_rows.h"
#include "ingest/text.h"

namespace pilum {
namespace {

// The lists to read text into for a stored column of vectors or floats; null for any other column.
TypePtr FloatListType(const arrow::DataType& stored) {
  if (!IsAnyList(stored)) return nullptr;
  const arrow::DataType& item = ItemType(stored);
  if (IsAnyList(item)) {
    const TypePtr inner = IsAnyList(ItemType(item)) ? nullptr : FloatListType(item);
    return inner ? arrow::list(inner) : nullptr;
  }
  if (item.id() == arrow::Type::FLOAT) return arrow::list(arrow::float32());
  return ValueTypeOf(item) ? arrow::list(arrow::float64()) : nullptr;
}

class CsvPlanner {
 public:
  CsvPlanner(const CsvDialect& dialect, const std::vector<ColumnProfile>& profiles,
             const ImportOptions& options)
      : dialect_(dialect),
        profiles_(profiles),
        options_(options),
        names_(CsvColumnNames(dialect, options)),
        taken_(profiles.size()) {
    for (const ColumnProfile& profile : profiles) {
      file_has_points_ = file_has_points_ || profile.points.certain;
      const bool all_numbers = profile.numbers() + profile.grouped_commas == profile.filled;
      file_has_commas_ = file_has_commas_ ||
                         (all_numbers && (profile.commas.certain || profile.grouped_commas > 0));
    }
  }

  Result<std::vector<PlannedColumn>> Plan() {
    for (const std::string& name : options_.text_columns) {
      const auto same = [&](int column) { return SameIgnoringCase(NameOf(column), name); };
      const std::vector<int> named = FreeColumns(same);
      if (named.empty())
        return InvalidInput("the file has no column '", name, "' for text_columns");
      Add(NameOf(named[0]), arrow::utf8(), {named[0]});
    }
    for (const int column : FreeColumns([&](int c) { return Profile(c).blank && Unnamed(c); })) {
      taken_[static_cast<size_t>(column)] = true;
    }
    const ColumnProfile& first = Profile(0);
    if (first.ends_with_total && !taken_[0] && first.filled > 1 &&
        first.numbers() + first.codes + 1 == first.filled) {
      return InvalidInput("the last row seems to hold totals; remove it, or list '", NameOf(0),
                          "' in text_columns to keep it");
    }
    PlanVectorCells(/*integers_too=*/false);
    ARROW_RETURN_NOT_OK(PlanNumberedDimensions());
    if (!has_vectors_) PlanVectorCells(/*integers_too=*/true);
    if (!has_vectors_) ARROW_RETURN_NOT_OK(PlanOtherDimensions());
    for (const int column : FreeColumns([](int) { return true; })) {
      Add(NameOf(column), OrdinaryType(column), {column});
    }
    std::sort(columns_.begin(), columns_.end(),
              [](const auto& a, const auto& b) { return a.cells[0] < b.cells[0]; });
    return std::move(columns_);
  }

 private:
  const ColumnProfile& Profile(int column) const { return profiles_[static_cast<size_t>(column)]; }
  bool Unnamed(int column) const { return names_[static_cast<size_t>(column)].empty(); }
  std::string NameOf(int column) const {
    return Unnamed(column) ? Concat("column_", column) : names_[static_cast<size_t>(column)];
  }

  TypePtr StoredType(const std::string& name) const {
    const auto field = options_.schema ? options_.schema->GetFieldByName(name) : nullptr;
    return field ? Unwrap(field->type()) : nullptr;
  }

  std::vector<int> FreeColumns(const std::function<bool(int)>& wanted) const {
    std::vector<int> columns;
    for (int column = 0; column < dialect_.num_columns; ++column) {
      if (!taken_[static_cast<size_t>(column)] && wanted(column)) columns.push_back(column);
    }
    return columns;
  }

  // A few cells that are no numbers do not change this: they are refused by line.
  bool MayBeDimension(int column) const {
    const ColumnProfile& profile = Profile(column);
    return (profile.numbers() + profile.codes) * 2 >= profile.filled && !StoredType(NameOf(column));
  }

  void Add(std::string name, TypePtr type, std::vector<int> cells) {
    PlannedColumn column{std::move(name), std::move(type), std::move(cells)};
    ChooseDecimal(column);
    for (const int cell : column.cells) taken_[static_cast<size_t>(cell)] = true;
    columns_.push_back(std::move(column));
  }

  void AddVectors(const std::string& name, bool multi, std::vector<int> cells) {
    const TypePtr stored = StoredType(name);
    TypePtr type = stored ? FloatListType(*stored) : nullptr;
    if (type == nullptr)
      type = arrow::list(multi ? arrow::list(arrow::float32()) : arrow::float32());
    Add(name, std::move(type), std::move(cells));
    has_vectors_ = true;
  }

  void ChooseDecimal(PlannedColumn& column) const {
    MarkedNumbers points;
    MarkedNumbers commas;
    for (const int cell : column.cells) {
      points.count += Profile(cell).points.count;
      commas.count += Profile(cell).commas.count;
      points.certain = points.certain || Profile(cell).points.certain;
      commas.certain = commas.certain || Profile(cell).commas.certain;
    }
    column.decimal = options_.decimal.value_or(commas.count > points.count ? ',' : '.');
    if (options_.decimal) return;
    column.doubtful_mark = column.decimal == ','
                               ? !commas.certain && !file_has_commas_
                               : !points.certain && file_has_commas_ && !file_has_points_;
  }

  // Lists of integers are usually tags, so they are vectors only if nothing else is.
  void PlanVectorCells(bool integers_too) {
    for (const int column : FreeColumns([](int) { return true; })) {
      const ColumnProfile& profile = Profile(column);
      const std::string name =
          Unnamed(column) && !has_vectors_ ? DefaultVectorName(options_) : NameOf(column);
      const int64_t bracketed = profile.vectors + profile.vector_lists;
      const auto most = [&](int64_t count) { return count > 0 && count * 2 >= profile.filled; };
      bool vectors = most(bracketed) && (profile.vectors_have_floats || integers_too);
      if (IsVectorName(name) || name == options_.vector_column) {
        vectors = most(bracketed + (Unnamed(column) ? 0 : profile.bare_vectors)) &&
                  (vectors || !Unnamed(column));
      }
      if (const TypePtr stored = Unnamed(column) ? nullptr : StoredType(name)) {
        vectors = FloatListType(*stored) != nullptr;
      }
      if (vectors) AddVectors(name, profile.vector_lists > profile.vectors, {column});
    }
  }

  // A group whose stem names vectors is one. Failing any vectors, so is the largest group.
  Status PlanNumberedDimensions() {
    auto groups =
        FindNumberedColumns(names_, FreeColumns([&](int c) { return MayBeDimension(c); }));
    std::stable_sort(groups.begin(), groups.end(), [](const auto& a, const auto& b) {
      return a.columns.size() > b.columns.size();
    });
    const auto add = [&](const NumberedColumns& group, const std::string& name) {
      if (group.has_gap) {
        return InvalidInput("the columns from '", NameOf(group.columns.front()), "' to '",
                            NameOf(group.columns.back()),
                            "' skip or repeat a dimension, or one of ",
                            "them does not hold numbers");
      }
      AddVectors(name, false, group.columns);
      return Status::OK();
    };
    const auto named = std::count_if(groups.begin(), groups.end(),
                                     [](const auto& group) { return IsVectorName(group.stem); });
    for (const NumberedColumns& group : groups) {
      const TypePtr stored = StoredType(group.stem);
      if (stored ? FloatListType(*stored) != nullptr
                 : IsVectorName(group.stem) && (has_vectors_ || named > 1)) {
        ARROW_RETURN_NOT_OK(add(group, group.stem));
      } else if (!has_vectors_ && (named == 0 || IsVectorName(group.stem))) {
        ARROW_RETURN_NOT_OK(add(group, DefaultVectorName(options_)));
      }
    }
    return Status::OK();
  }

  // Columns such as x, y, z, and those of a file with no header.
  Status PlanOtherDimensions() {
    const bool headless = dialect_.header.empty();
    const std::vector<int> numbers = FreeColumns([&](int c) {
      return MayBeDimension(c) && Profile(c).filled > 0 && Profile(c).codes == 0 &&
             NameOf(c) != "id" && Unnamed(c) == headless;
    });
    if (numbers.size() < 2) return Status::OK();
    const auto has_fractions = [&](int column) { return Profile(column).fractions() > 0; };
    const ColumnProfile& first = Profile(numbers[0]);
    if (headless && !options_.header && first.integers > 1 && first.integers == first.filled &&
        std::all_of(numbers.begin() + 1, numbers.end(), has_fractions)) {
      return InvalidInput("there is no header, and column ", numbers[0] + 1,
                          " alone holds integers, as an id would; ",
                          "add a header, or set header to false to read it as a dimension");
    }
    const bool only_floats = numbers == FreeColumns([](int) { return true; }) &&
                             std::all_of(numbers.begin(), numbers.end(), has_fractions);
    if (headless || only_floats || options_.vector_column) {
      AddVectors(DefaultVectorName(options_), false, numbers);
    }
    return Status::OK();
  }

  TypePtr OrdinaryType(int column) const {
    if (TypePtr stored = StoredType(NameOf(column))) {
      return arrow::is_nested(stored->id()) || stored->id() == arrow::Type::NA ? arrow::utf8()
                                                                               : stored;
    }
    const ColumnProfile& profile = Profile(column);
    if (profile.filled == 0) return arrow::utf8();
    if (profile.booleans == profile.filled) return arrow::boolean();
    if (profile.integers == profile.filled) return arrow::int64();
    if (profile.numbers() < profile.filled || profile.has_huge_integer) return arrow::utf8();
    // Beside decimal points, "1,234" and "1,2" are more likely a grouped number and a list.
    const bool points_rule = options_.decimal ? options_.decimal == '.'
                                              : profile.points.count > 0 ||
                                                    (dialect_.delimiter == ',' && file_has_points_);
    if (points_rule ? profile.commas.count > 0 : options_.decimal && profile.points.count > 0) {
      return arrow::utf8();
    }
    return arrow::float64();
  }

  const CsvDialect& dialect_;
  const std::vector<ColumnProfile>& profiles_;
  const ImportOptions& options_;
  const std::vector<std::string> names_;
  std::vector<bool> taken_;
  std::vector<PlannedColumn> columns_;
  bool has_vectors_ = false;
  bool file_has_points_ = false;
  bool file_has_commas_ = false;
};

}  // namespace

Result<std::vector<PlannedColumn>> PlanColumns(const CsvDialect& dialect,
                                               const std::vector<ColumnProfile>& profiles,
                                               const ImportOptions& options) {
  return CsvPlanner(dialect, profiles, options).Plan();
}

}  // namespace pilum
