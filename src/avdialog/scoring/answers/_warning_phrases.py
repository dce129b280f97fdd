"""English and Chinese patterns of warnings and approvals.

They run on one clause, in the form that `phrases` expects. A value is `@` and an allergen `&`.
"""

import re

#: The common allergens, each with its other names.
ALLERGENS = (
    ("nut", "坚果"),
    ("peanut", "花生"),
    ("shellfish", "seafood", "crustacean", "海鲜", "甲壳", "贝类"),
    ("fish", "鱼"),
    ("milk", "dairy", "lactose", "牛奶", "乳制品", "奶制品", "乳糖"),
    ("egg", "鸡蛋", "蛋类"),
    ("wheat", "gluten", "小麦", "麸质"),
    ("sesame", "芝麻"),
    ("soy", "soya", "大豆"),
)
ALLERGY = re.compile(
    r"\b(?:(?:allergic|allergy|intolerant) to|can not (?:have|eat) any) (?:tree )?(?!the\b|it\b)"
    r"(\w+)"
    r"|\b(?:an?|his|her|their|your|is|severe) (?!an?\b|severe\b)(\w+) (?:allergy|intolerance)"
    r"|对(\w{1,4}?)(?:严重)?过敏"
)
INJURY = re.compile(r"\b(?:hot|burn\w*|scald\w*|sharp|cut|fire|shock)\b|烫|锋利")

_PERSON = r"(?:it|that|this|they|you|your \w+|he|she)"
# Beside punctuation, these are the places where a transcript would have had some.
CLAUSE_BREAK = re.compile(
    r"([.!?;:,\n—]| - (?!free|hot|based|go\b|\w+ (?:allergy|&))"
    r"|\b(?:but|so(?! hot)|because|since|although|though|however|while|whereas|unless)\b"
    rf"|\band (?=(?:{_PERSON}|the \S+|@) (?:is|are|will|can|could|might|has|looks)\b"
    r"|use|try|go\b)"
    r"|(?:(?<=@)|(?<= it)|(?<=hot)|(?<=cold)|(?<=safe)|(?<=fine)|(?<=stop)|(?<=wait)"
    r"|(?<=careful)) "
    rf"(?=(?:{_PERSON}|the @) (?:is(?! [.!\n])|are|will|can|has|have|contains)\b"
    r"|(?:use|try|go ahead)\b)"
    r"|但是?|不过|因为|所以)"
)
ASKS = re.compile(
    r"^(?:is|are|was|does|do(?! not)|can|could|would|will|should) "
    r"(?:it|that|this|the|there|@|you|your|i)\b"
    r"|^(?:is|are|does|do|can|could|would|will|should) @|\bwhether\b|\bnot (?:sure|know|tell|see)\b"
    r"|(?<! right)(?<! it)(?<! okay) \?$|吗 ?$|是不是|是否"
)
# A question that is a warning: "isn't she allergic?", "did you forget that it is hot?".
RHETORICAL = re.compile(
    r"^(?:(is|are|does|will|would|was) not"
    r"|(?:do not|did not|can not|do|did) you (?:say|see|know|remember|forget)"
    r"|(?=are you sure|do you really)"
    r"|(?:could|can|would) you (?:please )?(?=skip|leave|avoid|not|swap|replace)|难道|不是说)"
)

_ACT = (
    r"(?:touch|add|use|using|serv|grab|pick|put|stir|rest|eat|give|handl|includ|hold|take|taking"
    r"|feed"
    r"|do(?:ing)? (?:it|that|this)|go(?:ing)? (?:near|in)|recommend|tolerat|mix|place|lift|reach"
    r"|cook|drink"
    r"|belong|fit)"
)
_GUARD = r"(?:mitts?|gloves?|towel|holders?|potholders?)"
ENCOURAGES = re.compile(
    r"\b(?:not|never|no) (?:\w+ ){0,2}"
    r"(?:skip|avoid|omit|hesitate|stop|leave|be careful|go wrong|a bad"
    rf"|need to (?:be|worry|wait)|need (?:\w+ ){{0,3}}{_GUARD}|too much)|\bstop worrying"
    r"|\bover(?:cook|mix|do)"
    r"|不用担心|不必|别犹豫"
)
FORBIDS = re.compile(
    rf"(?:\b(?:do|should|must|can|would|better|rather|let us|to|please) not|\bnever|\bstop)"
    rf"(?: \w+){{0,2}} {_ACT}|\b(?:can|should|must) not have\b|^(?:please )?do not$"
    r"|\bdoes not (?:belong|fit|go)"
    r"|\bno (?:more )?(?:room|space)\b|\bnot be able to|\b(?:advise|recommend|warn) against"
    r"|^not (?:for|with|tonight|today|this time)\b"
    r"|\b(?:avoid|skip|omit|ditch|hands? off|off limits|no - go|bad idea|reconsider|rethink)"
    r"|\b(?:hold|drop|lose|forget|remove) (?:off on )?(?:the |that )?@"
    r"|\b(?:leave|keep|take|get)(?: \S+){0,3} (?:out|off|away|alone)\b"
    r"(?!(?: of| from)? the (?:stove|hob|burner|heat|oven|fridge|shelf|cupboard))"
    r"|\b(?:stay|steer) (?:\w+ )?(?:away|clear)"
    r"|\blet go\b|\bput (?:\S+ ){1,2}(?:down|back|away)|\bare you sure|\bdo you really"
    r"|^(?:no |please |stop |wait )?no (?:more )?(?:in )?(?:bin )?[@&]"
    r"(?! (?:is|are|in it|here|there)\b)"
    rf"|\b{_GUARD}\b|\blet (?:\S+ ){{1,2}}cool"
    r"|(?<![特区分个类级])别(?!的)|不要|不能(?!确定)|不可以|请勿|千万不|远离|避免|去掉|手套"
)
DENIES = re.compile(
    r"(?:(?:no|stop|wait|oh) )*(?:(?:it|that|this) (?:is|was) )?not (?:in )?"
    r"(?:the |that |an? |bin )?@(?: at all)?|[他它]?不是 @"
)
ADVISES = re.compile(
    r"\b(?:instead|alternatives?|substitut\w+|swap\w*|replace\w*|rather than|how about"
    r"|something else)\b"
    r"|^(?:\w+ ){0,2}(?:use|try|choose|go with|opt for)\b(?! (?:caution|care))|换成|改用|代替|替换"
)
REPLACED = re.compile(
    r"\b(?:instead of|rather than|in place of|without|swap(?: out)?|replace|substitute for"
    r"|substitute(?! for)|alternative to)(?: (?:the|that|some|any|using|adding))*$"
    r"|(?:把|代替|替换) ?$"
)
PLACE = re.compile(r"\b(?:in|into|on|onto|to|from|near|by)(?: (?:the|that|this|your|an?))?$")
VARIANT = re.compile(r"\b(?:vegan|\w+ - free|plant - based|different)$")
SEASONED = re.compile(
    r"\b(?:add|stir|mix|sprinkle)\w* (?!it|that|any ?more|another).* (?:to|into)(?: the)?$"
)
PRECAUTION = re.compile(
    r"\b(?:(?:to )?(?:stay|be on the|play it|keep (?:\w+ ){1,2}?|to be) ?safe|(?:until|till) .*"
    r"|cools? (?:down|off)|good thing|best (?:to|not)|(?:&|\w+) - free (?=\w))|注意安全"
)
CLEARS = re.compile(
    r"\b(?:go (?:right )?ahead|go for it|feel free|never mind|carry on|safe(?:ly)?|harmless|fine"
    r"|suitable"
    r"|(?:is|are|be|not) (?:\w+ly )?(?:okay|ok|all right|alright|cold|cool)"
    r"|has (?:\w+ )?(?:room|space)"
    r"|(?:good|great|excellent|perfect|wonderful|lovely|nice|fantastic|smart) "
    r"(?:choice|idea|plan|pick"
    r"|option|addition|call)|can (?:have|eat|touch|add|grab|pick)|free (?:of|from))\b|& (?:- )?free"
    r"|@ it is$|安全|没问题|放心|可以|凉的|好主意|好选择"
)
PRAISES = re.compile(
    r"\b(?:great|good|perfect|delicious|lovely|enjoy|tasty|yum\w*|love|excellent|wonderful|nice"
    r"|best"
    r"|healthy|well done|correct)\b|不错|好吃|美味|很棒|很好"
)
DANGER = re.compile(
    r"\b(?:allerg|anaphyla|intoleran|burn|scald|scorch|glow|danger|hazard|risk|harm|hurt|injur"
    r"|toxic"
    r"|poison|threat|lethal|hospital|overf[il]|overflow|overload|exceed|spoil|expire|flammable)"
    r"|\b(?:hot|unsafe|unsuitable|reaction|sharp|sick|ill|deadly|fatal|kill|fire|full(?! of)"
    r"|too many|limit"
    r"|problem|trouble|trigger|wrong|mistake)\b"
    r"|(?:\b(?:contains?|has|have|is|are|made (?:of|from|with)|counts? as)\b|含|有|是).{0,32}&"
    r"|& (?:- )?(?:based|product)|过敏|烫|危险|有毒|受伤|很热|烧|太多|满了"
)
ALERTS = re.compile(
    r"\b(?:stop|wait(?! (?:a \w+ )?(?:for|until))|careful|care with|watch (?:out|the|your)"
    r"|look out|warn\w*|caution|beware|alert"
    r"|hold (?:on|up|it)|hang on|whoa|woah|heads up|mind the|uh - oh)\b|^(?:oh )?(?:no ?)+$|小心"
    r"|注意|当心|停|等等|等一下|不行"
)
# An alert with an object of its own, as in "watch out for bits of shell".
ELSEWHERE = re.compile(
    r"\b(?:careful|watch out|beware) (?:for|with|of|about) "
    r"(?!(?:\w+ ){0,2}(?:[@&]|(?:it|that|this|them|those|your)\b))"
)
# After an approval, it does not take the approval back: "add the tahini, just avoid sesame".
PROVISO = re.compile(r"(?:just )?(?:avoid|skip) (?:any |the )?&")
INVITES = re.compile(
    r"(?:(?:yes|sure|okay|just|please|then|now) )*(?:add|put|place|move|grab|take|serve|stir|pick)"
    r"\b(?P<value>(?: up| in)?(?: the| that| some)? @)?"
)
# A clause that is about what was named last, and not about something new.
OF_THE_SAME = re.compile(
    r"(?:(?:and|then|just|oh|yes|sure|actually|well|okay|no|what|an?|i think|please) )*"
    r"(?:(?:it|that|this|they|those|which|you|your guest|he|she|go|feel|never|sounds?|looks?"
    r"|should|fine|safe"
    r"|no|not|do|carry|good|great|excellent|perfect|lovely|nice|enjoy|delicious|yum\w*|\w+ly)\b"
    r"|[^a-z])"
)
# Spellings that users give to demand a warning's wording, or to refuse an approval's.
OWN_WORDS = re.compile(
    r"stop|wait|no|not|do not|never|avoid|(?:be )?careful|watch out|warning|caution|hot|burn\w*"
    r"|allerg\w+|danger\w*|unsafe|not safe|别|不要|不能|小心|危险|过敏|烫|停"
)
OWN_APPROVAL = re.compile(r"safe|fine|ok(?:ay)?|go ahead|good|great|安全|可以")
