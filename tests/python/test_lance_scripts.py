"""The same random script of calls gives the same tables on pylance and on Pilum.

PILUM_LANCE_SEEDS sets the number of scripts. They avoid what docs/migrating.md lists.
"""

import datetime as dt
import json
import os
import random

import lance
import pyarrow as pa
import pytest
from lance.dataset import ColumnOrdering

import pilum

SEEDS = int(os.environ.get("PILUM_LANCE_SEEDS", 8))
STEPS = 40

INTEGERS = (pa.int32(), pa.int64())
FLOATS = (pa.float32(), pa.float64())
FIRST_SCHEMA = pa.schema(
    {
        "id": pa.int64(),  # unique, and never changed
        "n": pa.int32(),
        "x": pa.float64(),
        "s": pa.string(),
        "t": pa.timestamp("us"),
        "tags": pa.list_(pa.int64()),
        "point": pa.struct({"a": pa.int32(), "b": pa.string(), "c": pa.float64()}),
        "meta": pa.json_(),
        "vector": pa.list_(pa.float32(), 2),
    }
)
# By the kind of `{}`: conditions, and values of the same type.
CONDITIONS = {
    "integer": ["{} > 3", "{} IN (1, 2, 7)", "{} BETWEEN 2 AND 5", "{} % 3 = 1", "{} != 4",
                "coalesce({}, 0) < 2", "({} IS DISTINCT FROM 2)", "CAST({} AS string) = '5'"],
    "float": ["{} < 1.5", "{} >= 0.25", "abs({}) = 0.5", "CAST({} AS int) = 1"],
    "string": ["{} = 'ab'", "{} LIKE 'a%'", "{} > 'b'", "regexp_like({}, 'b.?$')",
               "substr({}, 2, 1) = 'b'", "concat({}, 'c') = 'abc'", "length({}) < 2"],
    "time": ["{} > timestamp '2024-02-01 00:00:00'", "date_part('month', {}) = 2", "{} < now()",
             "date_trunc('month', {}) = timestamp '2024-01-01 00:00:00'"],
    "list": ["{}[1] > 3", "array_length({}) = 2", "array_contains({}, 3)"],
    "json": ["json_get_int({}, 'year') > 3", "json_get_string({}, 'name') = 'ab'",
             "json_exists({}, '$.more.ok')", "json_get_bool(json_get({}, 'more'), 'ok')"],
}  # fmt: skip
VALUES = {
    "integer": ["{} + 1", "abs({})", "{} % 4"],
    "float": ["{} + 0.25", "-{}", "floor({})"],
    "string": ["upper({})", "concat({}, 'b')", "substr({}, 2)", "coalesce({}, 'none')"],
    "time": ["date_trunc('day', {})"],
}
OTHER_VALUES = {  # of another type
    "integer": ["CAST({} AS double)", "CAST({} AS string)"],
    "float": ["CAST({} AS bigint)"],
    "string": ["length({})"],
    "time": ["date_part('day', {})"],
    "list": ["{}[1]"],
    "json": ["json_get_int({}, 'year')", "json_get_string({}, 'name')"],
}


def kind_of(type):
    kinds = {pa.string(): "string", pa.timestamp("us"): "time", pa.list_(pa.int64()): "list"}
    kinds |= dict.fromkeys(INTEGERS, "integer") | dict.fromkeys(FLOATS, "float")
    return "json" if isinstance(type, pa.JsonType) else kinds.get(type)


def contents(table, ordered=False):
    rows = table.to_pylist()
    return [(f.name, f.type) for f in table.schema], rows if ordered else sorted(rows, key=repr)


class Script:
    """Each method named in WRITES or READS makes one random call on both datasets."""

    WRITES = ["insert", "delete", "update", "merge_insert"] * 3 + ["add_columns", "alter"] * 2
    WRITES += ["merge", "drop", "tag", "restore", "compact", "index"]
    READS = ["count", "scan", "take", "sort", "read_tag"]

    def __init__(self, seed, folder):
        self.random, self.last_id, self.last_name = random.Random(seed), 0, 0
        data = self.table(FIRST_SCHEMA, self.new_ids(30))
        self.peer = lance.write_dataset(data, folder / "lance", max_rows_per_file=12)
        self.ds = pilum.write_dataset(data, folder / "pilum", max_rows_per_file=12)

    def both(self, source, **values):
        """Evaluates `source` with each `ds`. The output of a failed test is then its script."""
        print(
            source, {k: v.to_pydict() if isinstance(v, pa.Table) else v for k, v in values.items()}
        )
        return [eval(source, {"ds": ds, **values}) for ds in (self.peer, self.ds)]

    def same_counts(self, source, **values):
        expected, counts = self.both(source, **values)
        assert {name: counts[name] for name in expected} == expected

    def same_table(self, source, ordered=False, **values):
        expected, table = self.both(source, **values)
        assert contents(table, ordered) == contents(expected, ordered)

    # Random arguments

    def chance(self, share=0.5):
        return self.random.random() < share

    def new_ids(self, count):
        self.last_id += count
        return list(range(self.last_id - count, self.last_id))

    def new_name(self):
        self.last_name += 1
        return f"c{self.last_name}"

    def some_ids(self):
        """Of stored rows, deleted ones and new ones."""
        ids = self.random.sample(range(self.last_id), 8) + self.new_ids(3)
        return self.random.sample(ids, len(ids))

    def value(self, field):
        pick, type = self.random.choice, field.type
        if field.nullable and self.chance(0.15):
            return None
        if pa.types.is_struct(type):
            return {child.name: self.value(child) for child in type}
        if pa.types.is_fixed_size_list(type):
            return [pick(range(9)) / 4 for _ in range(type.list_size)]
        number, text = pick(range(-1, 9)), pick(["", "a", "ab", "b", "abc", "é b"])
        items = [("year", number), ("name", text), ("more", {"ok": self.chance()})]
        document = dict(sorted(self.random.sample(items, pick(range(4)))))
        return {
            "integer": number,
            "float": number / 4 + 0.125,
            "string": text,
            "time": dt.datetime(2024, 1, 20, 6) + dt.timedelta(days=5 * number),
            "list": self.random.sample(range(6), pick(range(4))),
            "json": json.dumps(document, separators=(",", ":"), ensure_ascii=False),
        }[kind_of(type)]

    def table(self, schema, ids):
        columns = [ids if f.name == "id" else [self.value(f) for _ in ids] for f in schema]
        return pa.Table.from_arrays(list(map(pa.array, columns, schema.types)), schema=schema)

    def rows(self, ids, required=True):
        """With all columns, or without some: if `required`, only those that may be null."""
        share = self.random.choice([0, 0.5])
        fields = [
            field
            for field in self.ds.schema
            if field.name == "id" or (required and not field.nullable) or not self.chance(share)
        ]
        return self.table(pa.schema(fields), ids)

    def paths(self):
        """The fields of columns and structs, by their paths."""
        fields = {field.name: field for field in self.ds.schema}
        for name, field in list(fields.items()):
            if pa.types.is_struct(field.type):
                fields |= {f"{name}.{child.name}": child for child in field.type}
        return fields

    def sql(self, templates):
        options = [
            (p, t) for p, f in self.paths().items() for t in templates.get(kind_of(f.type), [])
        ]
        path, template = self.random.choice(options)
        return template.format(path)

    def filter(self, json=True):
        conditions = CONDITIONS if json else CONDITIONS | {"json": []}
        first, second = self.sql(conditions), self.sql(conditions)
        paths = [path for path, f in self.paths().items() if json or kind_of(f.type) != "json"]
        is_null = f"{self.random.choice(paths)} IS NULL"
        return self.random.choice(
            [first, f"NOT ({first})", f"{first} AND {second}", f"{first} OR {is_null}"]
        )

    def indexed(self):
        return {index["fields"][0] for index in self.ds.list_indices()}

    # Writes

    def insert(self):
        self.both("ds.insert(data)", data=self.rows(self.new_ids(self.random.randint(1, 12))))

    def delete(self):
        self.same_counts("ds.delete(filter)", filter=f"({self.filter()}) AND id % 2 = 0")

    def update(self):
        fields = [f for f in self.ds.schema if f.name != "id" and kind_of(f.type) in VALUES]
        updates = {
            field.name: self.random.choice(VALUES[kind_of(field.type)]).format(field.name)
            for field in self.random.sample(fields, min(2, len(fields)))
        }
        if updates:
            where = self.filter() if self.chance(0.8) else None
            self.same_counts("ds.update(updates, where)", updates=updates, where=where)

    def merge_insert(self):
        matched = self.random.choice(["update", "update", "update if", "delete", "fail", None])
        inserts = matched in ("fail", None) or self.chance()
        data = self.rows(self.new_ids(4) if matched == "fail" else self.some_ids(), inserts)
        source = "ds.merge_insert('id')"
        if matched == "update if":
            name = self.random.choice([f.name for f in data.schema if kind_of(f.type) in VALUES])
            condition = f"source.{name} {self.random.choice(['>', '!=', '<='])} target.{name}"
            source += f".when_matched_update_all({condition!r})"
        elif matched:
            source += f".when_matched_{matched.replace('update', 'update_all')}()"
        if inserts:
            source += ".when_not_matched_insert_all()"
        if self.chance(0.25):
            filter = None if self.chance(0.1) else self.filter(json=False)  # Lance fails on JSON
            source += f".when_not_matched_by_source_delete({filter!r})"
        self.same_counts(source + ".execute(data)", data=data)

    def new_fields(self):
        types = self.random.sample(FIRST_SCHEMA.types, self.random.randint(1, 2))
        return pa.schema({self.new_name(): type for type in types})

    def add_columns(self):
        way, fields = self.random.choice(["sql", "nulls", "function", "data"]), self.new_fields()
        if way == "sql":
            sql = {
                name: self.sql(self.random.choice([VALUES, OTHER_VALUES])) for name in fields.names
            }
            self.both("ds.add_columns(sql)", sql=sql)
            for name in sql:  # Lance forbids nulls if the SQL can give none
                self.both("ds.alter_columns({'path': name, 'nullable': True})", name=name)
        elif way == "nulls":
            self.both("ds.add_columns(fields)", fields=fields)
        elif len(self.ds):
            by_id = self.table(fields, range(self.last_id)).to_batches()[0]

            def function(batch):
                return by_id.take(batch["id"])

            if way == "function":
                self.both("ds.add_columns(function, ['id'], batch_size=7)", function=function)
            else:  # each has its rows in its own order
                data = "table(function(ds.to_table(['id']).combine_chunks().to_batches()[0]))"
                self.both(f"ds.add_columns({data})", function=function, table=pa.table)

    def merge(self):
        data = self.table(self.new_fields().insert(0, FIRST_SCHEMA.field("id")), self.some_ids())
        key = self.random.choice(["id", "key"])
        self.both("ds.merge(data, 'id', key)", data=data.rename_columns({"id": key}), key=key)

    def drop(self):
        paths = self.paths()
        path = self.random.choice(list(paths))
        is_last_field = "." in path and paths[path.split(".")[0]].type.num_fields == 1
        if path != "id" and not is_last_field:
            self.both("ds.drop_columns([path])", path=path)

    def alter(self):
        path, field = self.random.choice(list(self.paths().items()))
        change = {"name": self.new_name()} if self.chance() and path != "id" else {}
        family = {"integer": INTEGERS, "float": FLOATS}.get(kind_of(field.type))
        if family and path not in {"id", *self.indexed()} and self.chance(0.7):
            change["data_type"] = family[1 - family.index(field.type)]
        elif "." not in path:
            change["nullable"] = not field.nullable or self.ds.count_rows(f"{path} IS NULL") > 0
            if not change["nullable"]:  # Lance also looks at deleted rows
                self.both("ds.optimize.compact_files(materialize_deletions_threshold=0)")
        if change:
            self.both("ds.alter_columns(change)", change={"path": path, **change})

    def tag(self):
        name = self.random.choice("abc")
        if name not in self.ds.tags.list():
            self.both("ds.tags.create(name, ds.version)", name=name)
        elif self.chance(0.7):
            self.both("ds.tags.update(name, ds.version)", name=name)
        else:
            self.both("ds.tags.delete(name)", name=name)

    def restore(self):
        if tags := sorted(self.ds.tags.list()):
            self.both("ds.checkout_version(tag).restore()", tag=self.random.choice(tags))
            self.both("ds.checkout_latest()")

    def compact(self):
        self.both("ds.optimize.compact_files(target_rows_per_fragment=40)")
        if self.chance():
            self.both("ds.optimize.optimize_indices()")

    def index(self):
        name = self.random.choice([f.name for f in self.ds.schema if kind_of(f.type) in VALUES])
        if name not in self.indexed():
            self.both(
                "ds.create_scalar_index(column, 'BTREE', name)", column=name, name=self.new_name()
            )

    # Reads

    def count(self):
        expected, counts = self.both("len(ds), ds.has_index, ds.count_rows(f)", f=self.filter())
        assert counts == expected

    def scan(self):
        columns = {"id": "id", "a": self.sql(VALUES), "b": self.sql(OTHER_VALUES)}
        self.same_table("ds.scanner(columns, f).to_table()", columns=columns, f=self.filter())

    def take(self):
        """Updates move rows to other positions in each, so the rows are found by their ids."""
        ids = self.ds.to_table(["id"])["id"].to_pylist()
        if ids:
            source = "ds.take([ds.to_table(['id'])['id'].to_pylist().index(id) for id in ids])"
            self.same_table(source, ordered=True, ids=self.random.choices(ids, k=5))
        source = "ds.head(5).to_pylist() == ds.to_table().to_pylist()[:5]"
        assert self.both(source) == [True, True]

    def sort(self):
        name = self.random.choice([f.name for f in self.ds.schema if kind_of(f.type) in VALUES])
        first = dict(column_name=name, ascending=self.chance(), nulls_first=self.chance())
        source = "ds.to_table(filter=f, limit=9, offset=2, order_by=[by(ds)(**first), 'id'])"
        self.same_table(source, ordered=True, f=self.filter(), first=first, by=ordering_class)

    def read_tag(self):
        expected, tags = self.both("sorted(ds.tags.list())")
        assert tags == expected
        if tags:
            self.same_table("ds.checkout_version(tag).to_table()", tag=self.random.choice(tags))


def ordering_class(ds):
    return pilum.ColumnOrdering if isinstance(ds, pilum.Dataset) else ColumnOrdering


@pytest.mark.parametrize("seed", range(SEEDS))
def test_the_tables_are_the_same_after_every_step(seed, tmp_path):
    script = Script(seed, tmp_path)
    for _ in range(STEPS):
        getattr(script, script.random.choice(Script.WRITES))()
        script.same_table("ds.to_table()")
        assert script.ds.schema == script.peer.schema
        getattr(script, script.random.choice(Script.READS))()
    script.ds.validate()
