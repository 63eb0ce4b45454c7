"""The stop words of each language, and how a collection's language is told by them or by its script."""

import re
import string
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cache

from whyrank.text.tokens import UNSPACED, fold, unicode_pattern

STOP_LIST_VERSION = 1  # An index stores its list whole, so a new version changes no saved index.

ASCII_STOP_WORDS = (
    "a an and are as at be by can do does for from how i in is it may my of on or the to what when where with"
)

# The English stop words that are keywords of SQL, shells or programming languages, which `technical` indexes.
KEYWORDS = """
    after all and any as at before between by do each for from having if in into is no not off on only or out over
    self some then this to unless until up when where while with within without
"""

# Greetings, thanks and requests, which are rare words in a manual. Without their punctuation, they may be the subject.
COURTESY = re.compile(
    r"\A(?:hi|hello|hey|good (?:morning|afternoon|evening))(?: (?:there|team|all|everyone|guys))?(?=[,!.] )"
    r"|\b(?:can|could|would) (?:you|someone|anyone) (?:please )?(?:tell|show|help|explain)\b"
    r"|(?<=[,.?!] )(?:many )?(?:thanks|thank you|cheers)(?: in advance| a lot)?[.!]*\Z"
    r"|(?<=, )please\b",
    re.IGNORECASE,
)

# Words that ask a question or join other words in Chinese, Japanese and Thai. Documents need not hold them.
UNSPACED_FUNCTION_WORDS = """
    为什么 為什麼 什么 什麼 怎么样 怎么 怎麼 怎样 怎樣 如何 为何 為何 何时 何時 多少 多久 多长 多大 哪里 哪裡 哪儿
    哪些 哪个 哪個 哪一 哪种 时候 時候 几点 几个 是否 能否 可以 请问 請問 我们 我們
    谁 誰 哪 几 幾 何 吗 嗎 呢 吧 啊 的 了 是 在 有 和 与 與 或 被 把 我 你 您 他 她 它 这 這 那 个 個 要 会 會 能
    ですか ますか です ます どこ いつ だれ なぜ どう なに は が を に の で と か
    อะไร ใคร ที่ไหน เมื่อไร เมื่อไหร่ อย่างไร ทำไม เท่าไร เท่าไหร่ เท่าใด ไหม ใด กี่ มี
"""

BY_LANGUAGE = {
    "english": """
        a an the this that these those each every either neither some any all both few more most other another such
        own same no nor not only
        i me my myself we our ours ourselves you your yours yourself yourselves he him his himself she her hers
        herself it its itself they them their theirs themselves
        what which who whom whose when where why how whether
        am is are was were be been being have has had having do does did doing
        will would shall should can cannot could may might must
        isn't aren't wasn't weren't hasn't haven't hadn't don't doesn't didn't won't wouldn't shan't shouldn't can't
        couldn't mightn't mustn't needn't
        about above after against among at before below between by down during for from in into of off on onto out
        over through to toward towards under until up upon via with within without
        and or but if because as although though while unless than so then thus hence therefore however
        again also further here there just now once too very yet please
    """,
    "german": """
        der die das des dem den ein eine einer eines einem einen kein keine dies diese dieser dieses diesem diesen
        ich du er sie es wir ihr mich mir dich dir ihn ihm ihnen uns euch sich man mein dein sein seine seiner seinen
        seinem ihre ihrer ihren ihrem wer wen wem wessen was wann wo warum wie welche welcher welches welchem welchen
        bin bist ist sind seid war waren habe hast hat haben hatte hatten wird werden wurde wurden worden kann können
        an am auf aus bei beim bis durch für gegen in im ins mit nach ohne über um unter von vom vor zu zum zur
        und oder aber dass weil wenn als ob auch nicht noch nur so da dann doch
    """,
    "french": """
        le la les l' un une des du de d' au aux ce cet cette ces c' je j' tu il elle on nous vous ils elles me m' te t'
        se s' lui leur leurs mon ma mes ton ta tes son sa ses notre votre qui que qu' quoi quel quelle quels quelles
        dont où quand comment est sont était être a ont avait avoir à en dans par pour sur sous avec sans chez et ou
        mais donc ni si ne n' pas y
    """,
    "spanish": """
        el la los las lo un una unos unas del al este esta estos estas ese esa yo tú él ella ellos ellas me te se le
        les nos mi tu su sus que qué quien quién cual cuál cuando cuándo donde dónde como cómo es son era fue ser está
        están ha han a de en con sin por para sobre entre y o pero ni si no
    """,
    "italian": """
        il lo la i gli le l' un uno una un' di d' a da in con su per tra fra del dello della dei degli delle dell' al
        alla ai all' dal dalla dall' nel nella nell' sul sulla sull' io tu lui lei noi voi loro mi ti si ci che chi cui
        quale quando dove come questo questa è sono era ha hanno e ed o ma se non
    """,
    "portuguese": """
        o a os as um uma uns umas de do da dos das em no na nos nas ao aos à por pelo pela para com sem sobre eu ele
        ela eles elas me se lhe seu sua este esta esse essa que quem qual quando onde como é são foi era ser tem e ou
        mas nem não
    """,
    "dutch": """
        de het een dit dat deze die ik je jij u hij zij ze wij we me mij hem haar ons hun zich wie wat waar wanneer hoe
        welke ben is zijn was waren heb heeft hebben had wordt worden werd aan bij door in met naar om op over te tot
        uit van voor en of maar als dan ook niet er
    """,
    "russian": """
        я ты он она оно мы вы они меня мне его её ее ему ей их им нас вас себя этот эта это эти тот та то те кто что
        какой какая какие который где когда как почему был была было были быть есть в во на с со к ко у о об от до из
        за по под над при для без и а но или если чтобы не ни же ли бы
    """,
}

# `auto` knows more languages. Their named analyzers have never had a stop list.
FOR_AUTO = BY_LANGUAGE | {
    "arabic": """
        في من على إلى الى عن مع أن ان إن أو او ثم هذا هذه ذلك تلك التي الذي الذين هو هي هم ما ماذا متى أين كيف هل كان
        كانت قد لا لم لن بين كل
    """,
    "catalan": """
        el la els les l' un una uns unes de d' del dels al als a en amb per pel i o però que què qui quan com on és són
        era ha han hi ho es s' se seu seva aquest aquesta això també més no
    """,
    "czech": """
        a i ale nebo že aby když jak co kdo kde kdy který která které je jsou byl byla bylo být se si to ten ta tento
        v ve na z ze do od po pro při s k o u za jako také jeho její jejich
    """,
    "danish": """
        og i at det den de en et er var være blev har havde kan skal vil til af på for med om fra ved efter som der
        ikke men eller hvis jeg du han hun vi sig sin hvad hvem hvor hvornår hvordan også noget nogle meget
    """,
    "finnish": """
        ja tai mutta että kun jos kuin on ovat oli olivat ole olla ollut ei se ne tämä nämä sen hän he minä sinä me te
        joka jotka mikä mitä kuka missä milloin miten myös sekä vain niin kanssa mukaan jälkeen
    """,
    "greek": """
        ο η το οι τα του της των τον την τους τις ένα ένας μια και ή αλλά να θα δεν με σε στο στη στην στον στα από για
        που ότι είναι ήταν τι ποιος πού πότε πώς
    """,
    "hindi": "का के की को में से पर ने और या है हैं था थे थी यह वह ये वे इस उस एक कि जो तो भी ही लिए क्या कौन कब कहाँ कैसे",
    "hungarian": """
        a az egy és vagy de hogy ha mint is nem van vannak volt lesz ez ezt azt aki ami amely mi ki hol mikor hogyan
        meg el már még csak után között szerint kell
    """,
    "indonesian": """
        yang dan atau di ke dari pada dalam dengan untuk oleh ini itu adalah akan telah sudah tidak juga sebagai karena
        saya anda dia mereka kami kita apa siapa kapan mana bagaimana
    """,
    "norwegian": """
        og i å at det den de en et ei er var være ble har hadde kan skal vil til av på for med om fra ved etter som
        ikke men eller hvis jeg du han hun vi seg sin hva hvem hvor når hvordan også noe noen mye
    """,
    "persian": "و در به از که را با برای این آن یک است هست بود شد می های ها تا بر یا اما هم نیز چه کجا چگونه",
    "polish": """
        i a ale lub oraz że aby jak co kto gdzie kiedy czy który która które jest są był była było być się to ten ta
        w we na z ze do od po dla przez przy o za nie jego jej ich także
    """,
    "romanian": """
        și şi sau dar că să un o unei unui al a ai ale de la în din pe cu pentru prin este sunt era fost au se nu mai
        care ce cine unde când cum acest această lui
    """,
    "swedish": """
        och i att det den de en ett är var vara blev har hade kan ska vill till av på för med om från vid efter som
        inte men eller jag du han hon vi sig sin vad vem när hur också något några mycket
    """,
    "turkish": """
        ve veya ama ile için gibi kadar bir bu şu o da de ki mi mı ne kim nerede nasıl hangi ben sen biz siz onlar daha
        çok en olarak olan ise sonra göre her
    """,
}

# Languages that are known by their script, and whose terms are characters and pairs of them.
UNSPACED_SCRIPTS = {
    "japanese": r"\p{Hiragana}\p{Katakana}",
    "korean": r"\p{Hangul}",
    "chinese": r"\p{Han}",
    "thai": r"\p{Thai}",
    "lao": r"\p{Lao}",
    "khmer": r"\p{Khmer}",
    "burmese": r"\p{Myanmar}",
}


# Tells the language of a collection, by the stop words or the script of some samples of it.

SAMPLES = 128
_SAMPLE_CHARACTERS = 600
_STOP_SHARE = 0.12  # Running text in any language has a fifth to a half of stop words.
_SCRIPT_SHARE = 0.25  # Of the letters. A character there does the work of several Latin ones.
_KANA_SHARE = 0.1  # Of Japanese, which may be mostly Han.
# To pass for another language than English, a collection needs all of these:
_MAJORITY = 0.5  # Of the samples that show any language. Manuals in any language hold much English.
_COVERAGE = 0.2  # Of all samples.
_SIGNS = 8  # Different stop words or characters of that language.
_SIGNS_IN_A_TEXT = 2
_PUNCTUATION = string.punctuation + "¿¡«»„“”،؟।"


def collection_language(texts: Sequence[str]) -> str:
    """English, unless up to `SAMPLES` documents are mostly in another.

    >>> collection_language(["Der Ofen ist heiß, und wir warten bis zum Morgen auf die Töpfe.", "Das ist der Ton."])
    'german'
    >>> collection_language(["Der Ofen ist heiß."])
    'english'
    """
    samples = [sample for text in texts for sample in _samples(text, SAMPLES // len(texts))]
    votes, signs = Counter[str](), defaultdict[str, set[str]](set)
    for language, own in filter(None, map(_vote, samples)):
        votes[language] += 1
        signs[language] |= own
    best, count = max(votes.items(), key=lambda vote: vote[1], default=("english", 0))
    sure = count > _MAJORITY * votes.total() and count >= _COVERAGE * len(samples) and len(signs[best]) >= _SIGNS
    return best if sure else "english"


def language_of(text: str) -> str | None:
    """Of one text, by its stop words. None if it has too few of any known language's.

    >>> language_of("Der Ofen ist heiß, und wir warten bis zum Morgen auf die Töpfe."), language_of("de la Cruz")
    ('german', None)
    """
    language, signs = _vote(text) or ("", set())
    return language if len(signs) > _SIGNS_IN_A_TEXT and language not in UNSPACED_SCRIPTS else None


def _samples(text: str, most: int) -> Iterator[str]:
    """Evenly spread, and away from the ends of a long text, where menus and licences stand."""
    count = max(1, min(most, len(text) // _SAMPLE_CHARACTERS))
    for place in range(count):
        start = max(0, (2 * place + 1) * len(text) // (2 * count) - _SAMPLE_CHARACTERS // 2)
        yield text[start : start + _SAMPLE_CHARACTERS]


def _vote(sample: str) -> tuple[str, set[str]] | None:
    """A language, and the signs of it."""
    if max(sample, default="") >= "\u0e00" and (vote := _script_vote(sample)):
        return vote
    words, speakers = [word.strip(_PUNCTUATION) for word in fold(sample).split()], _speakers()
    held = defaultdict[str, set[str]](set)
    for word in speakers.keys() & words:
        for language in speakers[word]:
            held[language].add(word)
    # Different words count, so that a table full of "a" or "no" passes for no language.
    best, *others = sorted(held, key=lambda language: (-len(held[language]), language != "english")) or ["english"]
    tied = best != "english" and others and len(held[others[0]]) == len(held[best])
    enough = len(held[best]) >= 2 and sum(map(held[best].__contains__, words)) >= _STOP_SHARE * len(words)
    return (best, held[best]) if enough and not tied else None


def _script_vote(sample: str) -> tuple[str, set[str]] | None:
    if not any("\u0e00" <= character < "\u2000" or character >= "\u3000" for character in set(sample)):
        return None  # Mere quotation marks need no Unicode tables.
    unspaced = "".join(unicode_pattern(UNSPACED).findall(sample))
    if len(unspaced) <= _SCRIPT_SHARE * sum(map(str.isalpha, sample)):
        return None
    scripts = UNSPACED_SCRIPTS
    counts = {language: len(unicode_pattern(f"[{script}]").findall(unspaced)) for language, script in scripts.items()}
    is_japanese = counts["japanese"] >= _KANA_SHARE * len(unspaced)
    return "japanese" if is_japanese else max(counts, key=counts.__getitem__), set(unspaced)


@cache
def _speakers() -> dict[str, list[str]]:
    """For each stop word, its languages. A single Latin letter is as often a variable."""
    speakers = defaultdict(list)
    for language, words in FOR_AUTO.items():
        for word in set(fold(words).split()).difference(string.ascii_lowercase):
            speakers[word].append(language)
    return dict(speakers)
