"""Closed classes of English words."""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


NEGATIONS = _words("no not nor never none nothing nobody nowhere neither without cannot n't hardly barely scarcely")

NUMBERS = _words("""
    zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen
    eighteen nineteen twenty thirty forty fifty sixty seventy eighty ninety hundred thousand million billion trillion
    hundreds thousands millions billions dozen half twice second third fourth fifth sixth seventh eighth ninth tenth
""")

# Words that the published attacks leave alone.
STOP_WORDS = _words("""
    a an the this that these those each any some all both few more most other such same own
    i me my myself you your yours yourself yourselves he him his himself she her hers herself it its itself
    we us our ours ourselves they them their theirs themselves who whom what which when where why how here there
    be am is are was were been being have has had having do does did doing can will should
    about above after against at before below between by down during for from in into of off on out over through
    to under until up with and as because but if or so than then while again further just now once only too very
    no nor not s t d m ll re ve it's you're you've you'll you'd she's
    aren't couldn't didn't doesn't don't hadn't hasn't haven't isn't shouldn't wasn't weren't won't wouldn't
""")

# A wider list for attacks that swap in synonyms, which these words do not have.
FUNCTION_WORDS = STOP_WORDS | NEGATIONS | _words("""
    could would might may must shall ought ca wo can't across along already also although among amongst another
    anybody anyone anything anywhere around behind beside besides beyond either else ever every everybody everyone
    everything everywhere hence however indeed mine moreover nevertheless onto others otherwise per since somebody
    someone something somewhere therefore though throughout thus toward towards unless upon via whatever whenever
    whereas wherever whether whoever whose within yet i'm i've i'll i'd he's we're we've they're that's there's
""")  # fmt: skip


def is_negation(word: str) -> bool:
    word = word.lower().replace("’", "'")
    return word in NEGATIONS or word.endswith("n't")


def is_number(word: str) -> bool:
    return word.lower() in NUMBERS or any(character.isnumeric() for character in word)
