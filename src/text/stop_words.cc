#include "text/stop_words.h"

#include <arrow/util/string.h>

#include <utility>

namespace pilum {
namespace {

// Articles, the commonest prepositions, conjunctions and pronouns, auxiliary verbs, and the words
// that ask. Negations are kept, as are words that are often nouns too, such as "will" and "can".
constexpr std::pair<std::string_view, std::string_view> kStopWords[] = {
    {"danish",
     "af at de den der det du efter eller en er et for fra han har havde hun hvad hvem hvor "
     "hvordan i jeg med men og om på sig som til var ved vi"},
    {"dutch",
     "aan al als bij dat de deze die dit door een en er had heeft het hij hoe ik in is je maar met "
     "naar of om ook op te tot uit van voor waar wat welke werd wie wordt ze zich zij zijn"},
    {"english",
     "a about an and any are as at be been being but by could did do does for from had has have he "
     "her his how i if in into is it its of on or s she should so such t than that the their them "
     "then there these they this those to was we were what when where which who whom whose why "
     "with would you"},
    {"french",
     "à au aux avec c ce ces cet cette comment d dans de des du elle elles en est et il ils j je l "
     "la le les leur lui m n nous on ou où par pour qu que quel quelle qui quoi s sa se ses sont "
     "sur un une vous y"},
    {"german",
     "aber als am an auch auf aus bei das dass dem den der des die durch ein eine einem einen "
     "einer eines er es für hat ich im in ist mit nach oder sich sie sind so um und vom von war "
     "was welche wer werden wie wir wird wo zu zum zur"},
    {"italian",
     "a ai al alla che chi ci come con cosa d da dal dalla degli dei del dell della delle di dove "
     "e è ed gli ha i il in l la le lo ma nel nella o per quale se si sono su sul un una uno"},
    {"norwegian",
     "at av de den der det du eller en er et etter for fra han har hun hva hvem hvor hvordan i jeg "
     "med men og om på seg som til var ved vi å"},
    {"portuguese",
     "a à ao aos as com como da das de do dos e é ela ele em foi mas na nas no nos o onde os ou "
     "para pela pelo por qual que quem são se seu sua um uma"},
    {"russian",
     "а без бы был была были было в во вы где да для до его ее её же за и из или их к как какой "
     "когда кто ли мы на но о об он она они от по при с со так то у что это я"},
    {"spanish",
     "a al como cómo con cual cuál de del donde dónde el él ella en es esta este fue ha la las le "
     "lo los o para pero por que qué quien quién se son su sus un una y"},
    {"swedish",
     "att av de den det du där efter eller en ett från för han har hon hur i jag med men och om på "
     "sig som till vad var vem vi vid är"},
};

}  // namespace

std::vector<std::string> StopWordsOf(std::string_view language) {
  for (const auto& [name, list] : kStopWords) {
    if (name != language) continue;
    const std::vector<std::string_view> words = arrow::internal::SplitString(list, ' ');
    return {words.begin(), words.end()};
  }
  return {};
}

}  // namespace pilum
