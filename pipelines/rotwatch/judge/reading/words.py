"""The English that the reader knows. Every word is in folded form: lower case, no accents."""


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


FINITE = _set(
    "is are was were isn't aren't wasn't weren't has had hasn't haven't does did doesn't didn't will won't would "
    "wouldn't can can't cannot could couldn't should shouldn't must mustn't may might shall seems looks"
)
# The closed classes, which say nothing of a text's subject.
CLOSED = FINITE | _set(
    "a an the this that these those my your our their his her its some any all each every both either neither no "
    "i you we they he she it me us them i'm i've i'll i'd you're you've we're it's that's there there's here one ones "
    "what which who whose why how when whenever where whether if unless until while because since although though "
    "as of in on at to for from with without by about into over under above below before after between through than "
    "and or but so then also just not never always only now yes ok okay thanks maybe perhaps anything everything "
    "something nothing anyone everyone someone nobody none other another more most less such very too please don't"
    " whatever am several many few much don isn aren doesn didn"
)

ARROWS = _set("→ -> --> => ⇒ ⟶ ➔ ➜ ➡ ↗ ↘ » >> ..")
DASHES = _set("- – — --")
BINDERS = _set(": =")
CELL = "\x1f"  # stands for a comma or tag that separates fields

HEDGES = _set("about around roughly approximately approx circa ca nearly almost some ~ ≈")
FILLERS = HEDGES | _set("a an the just only over under of is was were are be been : = 's")
PRONOUNS = _set("it its they their this that these those there he she his her same")
TIME_PREPOSITIONS = _set("in for by during since until through between year years fy")
POSTFIX_LINKS = _set("in for by during at @ of on year from")
COORDINATORS = ARROWS | DASHES | _set(", and & / to vs versus through then or | ; in for the") | {CELL}
CONTRASTS = _set("but while whereas whilst although though vs versus against compared then before after followed")
COMPARISONS = _set(
    "than unlike like behind ahead since except excluding besides overtaking surpassing exceeding trailing beating "
    "overtook surpassed exceeded trailed beat above below neighbouring neighboring relative compared"
)
BOUNDS = _set("over under above below than exceed exceeds exceeding beat beats least most within < ≤ ≥")
SUPPOSITIONS = _set(
    "if whether should must want wants goal goals plan example eg expected assume assuming todo next will would could "
    "might aim aims propose proposed proposes recommend recommends suggest suggests need needs try intend intends"
)
COPULAS = BINDERS | _set("is was are were 's")
RESTATEMENTS = _set("or also alternatively actually elsewhere another corrected correction revised possibly maybe")

_SPELT = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen "
    "eighteen nineteen twenty thirty forty fifty sixty seventy eighty ninety"
)
SPELT_NUMBERS = dict(zip(_SPELT.split(), [*range(20), *range(20, 100, 10)], strict=True))
MISSING = _set("null none nan na unknown missing pending unavailable tbd todo not no ? nil omitted lost")
FIRST = _set("start starting started began initial initially baseline earlier begin beginning old before opening")
LAST = _set("end ending ended final finally later latest new after finish finished closing")

CHANGES = _set(
    "change changes delta deltas δ ∆ diff diffs difference differences increase increases decrease decreases growth "
    "gain gains rise drop decline reduction fall gap swing jump chg yoy cagr ratio improvement movement shift"
)
STATISTICS = _set(
    "average avg mean median sum combined together cumulative max maximum min minimum peak peaked peaking range "
    "threshold target forecast projected expected limit slo sla quota"
)
MOVES = _set(
    "by up down rose fell grew dropped increased decreased declined gained lost added climbed jumped shed cut shrank "
    "rising falling gaining adding losing dropping growing increasing decreasing plus ↑ ↓ ▲ ▼ ± δ ∆ "
    "add lose loses save saves saved extra additional"
)
FALLS = _set(
    "down fell dropped decreased declined lost shrank contracted loss deficit decline decrease drop fall below "
    "overdrawn"
)
COMPARATIVES = _set("higher lower more less fewer greater larger smaller above below ahead behind faster slower fold")
ORDINALS = _set(
    "rank ranks ranked ranking # no nr № step item line lines row page position place top index idx id attempt "
    "call lookup batch phase part table figure note section version n rows points offset offsets error http"
)
COUNTED = _set(
    "rows row years year values entities lookups lookup calls call times entries records points results "
    "steps data observations datapoints decimals decimal digits places sources attempts retries tries queries "
    "series columns others remaining days weeks months decades tool of out"
)

# Words that say "a value follows" and nothing about which.
GENERIC = _set(
    "value values val figure figures number numbers amount amounts level levels reading readings result results data "
    "total totals output metric metrics measure measurement estimate "
    "series stat stats statistics entry record records observation obs point quantity qty annual yearly unit units "
    "name entity key label item items row rows year years yr date period time fact "
    "facts summary note notes finding findings detail details overview info answer source status correction update "
    "actual current recap lookup lookups tool type text field cell v y x"
)
COMMON = (
    FILLERS | PRONOUNS | TIME_PREPOSITIONS | POSTFIX_LINKS | CONTRASTS | COMPARISONS | RESTATEMENTS | MISSING | FIRST
    | LAST | CHANGES | STATISTICS | MOVES | COMPARATIVES | ORDINALS | GENERIC
    | _set(
        "and to with without within into onto as so if when where which who what why how both each all any every "
        "other i we you our my me us your them has have had having do does did done will would can could may might "
        "should must shall get gets got go goes went gone come comes came stand stands stood sit sits sat hit hits "
        "reach reaches show shows shown saw see sees seen give gives gave given take takes took taken hold holds held "
        "make makes made put puts say says said tell told find finds found report reports return returns "
        "produce produces use uses using run runs ran read reads lead leads led begins starts ends rises falls grows "
        "drops climbs remain remains stay stays kept keep left sank slid slips risen fallen grown become became "
        "however meanwhile moreover furthermore therefore thus hence next now here still yet again already once "
        "first second third last lastly overall instead otherwise likewise respectively per via plus minus back "
        "out off well far much many most least very too even ever never always today earlier prior previous former "
        "latter highest lowest largest smallest biggest high low big small large modest sharp steep slight flat "
        "steady mere whole full own one two three four five six seven eight nine ten regarding concerning across "
        "among despite because due according look check compare compute need needs fetch query known please ok okay "
        "yes true false session intent context progress steps artifacts task goal question important confirmed "
        "net gross s t consider remember let turn close near exactly time decade span end "
        "mark case side top bottom "
        "inc corp corporation co ltd llc plc gmbh"
    )
)  # fmt: skip

# Common words that nonetheless begin a longer name: New Guinea, Lower Saxony.
NAME_MODIFIERS = _set("new old north south east west northern southern eastern western central upper lower greater")
ABBREVIATIONS = _set("vs approx ca no nr est e.g i.e eg ie cf fig st dr mr mrs ms inc rep dem avg")


def is_plain(word: str) -> bool:
    """Whether a word belongs to the sentence, and so names no measure. Its ending is only a hint of that."""
    return word in COMMON or (len(word) > 5 and word.endswith(("ed", "ing", "ly")))
