"""The English and Chinese wording that shows what a reply means by a mention.

The patterns run on a few lower-case tokens either side of a mention, joined by spaces (none
between Chinese characters), with contractions spelt out and other mentions shown as `@`.
"""

import re

_ADVERB = (
    r"(?:most|more|very|likely|probably|definitely|clearly|certainly|obviously|actually|really"
    r"|indeed|therefore|thus|then|here|also|still|just|simply|surely|quite|rather|both|only"
    r"|exactly|perhaps|maybe|now|um|uh)"
)
_BE = r"(?:is|are|(?:would|should|must|will|(?:has|got|seems|appears) to|might|could|may) be)"
_LEAD_IN = (
    rf"(?: (?:{_ADVERB}|the|an?|options?|choices?|letter|that|it is|i think|either"
    r"|[-:,=>→—•\n]))*"
    r"(?: ?(?:选项|应该|可能|就|是|为|选择?|了|:|\n))* ?$"
)
_ANSWER = r"(?:answers?|choices?|option|selection|pick|guess|verdict|conclusion|prediction|ans)"
_GOOD = r"(?:correct|right|best|true|closest|accurate|appropriate|likely|suitable|strongest)"

CUE_BEFORE = re.compile(
    rf"(?:\b{_ANSWER}(?: (?:to|for|here|that|which|i)(?: \w+){{0,6}}?)?"
    rf"(?: {_ADVERB})* (?:{_BE}|remains|[-:=→—\n])"
    rf"|\b(?:answer|correct :)|\b{_GOOD} (?:options|ones|1|match|fit|description)(?: {_BE}| :)"
    r"|\b(?:choose|chose|select|selected|pick|(?:go|going|stick|sticking) (?:with|for)|opt for"
    r"|best (?:described|captured|matched) (?:by|as|in)|(?:matches|corresponds to)(?= option)"
    r"|settle on|(?:would|will|to) (?:say|guess)|lean(?:ing)? towards?|make (?:it|that)"
    r"|(?:change|changing|switch|switching|revise)(?: \w+){0,2} to|i meant?|leaves|leaving)"
    r"|答案|回答|答(?= :)|选择|(?<!候)选(?!项)"
    r"|正确的?(?:选项)?(?=[是为]| :| 有|有)有?|结论|改[为成]|符合的(?:选项)?是"
    rf"){_LEAD_IN}"
)
# Announces the list of options, which is no answer.
LISTING = re.compile(r"(?:\b(?:the|given|available|possible)|^) ?(?:options|choices) (?:are|:)")
CUE_AFTER = re.compile(
    rf"(?: {_ADVERB})*(?: (?:{_BE}|seems?|looks?|sounds?)(?: {_ADVERB}| the| a| my| like| all)* "
    rf"(?:(?:{_GOOD}|(?<=most )plausible)\b(?! (?:not|wrong|incorrect|a|to))"
    r"|(?:final )?(?:answer|choice|pick)|better|1\b)"
    r"| (?:fits|matches)(?: \w+){0,2} best| best (?:fits|matches|describes)| it is [.!\n]"
    r"| makes (?:the )?most sense| (?:fits|matches)(?: \w+){0,2} better"
    r"|(?: [-:—])? (?:✓|correct\b)"
    r"| ?(?:选?项)?都?均?才?[是为]?最?(?:正确|对的|符合|合适|答案))"
)
CONCLUSION = re.compile(
    r"(?:\b(?:so|therefore|thus|hence|overall|in conclusion|in short|finally)(?: ,)?"
    rf"(?: i think)?(?: (?:it|this|that|he|she|they)(?: {_ADVERB})* {_BE})?"
    rf"|所以|因此|综上(?:所述)?|故|→){_LEAD_IN}"
)
ASSERTION = re.compile(
    rf"(?:\b(?:(?!might|could|may){_BE}|sounds?|seems?|looks?|appears?|feels?|think|believe|say"
    r"|guess|i (?:can )?hear)(?: like)?"
    rf"|是|听起来很?|显得很?|觉得|认为){_LEAD_IN}"
)
NAMES_IT = re.compile(rf"\b(?:it|this|that)(?: {_ADVERB})* (?:is|must be){_LEAD_IN}")
RIVAL = re.compile(r" (?:is|seems) (?:equally|just as|as likely)| (?:也|同样)有?可能")
# Nothing of the clause comes before the mention, or after it.
OPENS = re.compile(
    r"(?:^|[.!?;:,\n—]|\b(?:but|wait|actually|no)\b)"
    rf"(?: (?:{_ADVERB}|the|an?|options?|[-•#>]|\d))*(?: ?选项)? ?$"
)
SUBORDINATE = re.compile(r"\b(?:since|because|as|while|whereas|and)(?: option)?$|因为$")
CLOSES = re.compile(r"(?: 1)? ?(?:[-.!?;:,\n—]|because\b|since\b|as\b|not\b|因为|吧|$)")
STARTS_LINE = re.compile(r"(?:^|\n)(?: (?:[-•+#>]|\d+ \.?|option|the|an?))* ?$")

CLAUSE_BREAK = re.compile(
    r"[.!?;:,\n—]| - |\b(?:but|so|because|since|and|yet|therefore|thus|hence|just|however|which)\b"
    r"|而是|但|所以|因此|因为|不过|应该是"
)
NOT_NEGATION = re.compile(
    r"\b(?:no|without(?: a| any)?) (?:doubt|question)|\bnot (?:only|just)\b|\bno wait|\bwait no\b"
    r"|非常|不得不|不[过断停错仅但禁住少同时]|毫?无疑问?|没错"
)
NEGATION = re.compile(
    r"\b(?:not|no|never|neither|nor|without|hardly|nothing|none|unlikely|unable|impossible|doubt"
    r"|instead of|except|excluding|rul(?:e|es|ed|ing) out|eliminat\w+|exclude[sd]?|reject\w*"
    r"|disagree|(?:wrong|incorrect|mistake) to"
    r"|lacks?|absence|far from|(?:rather|other) than)\b|[不没非无未]|排除|除了"
)
# A verb starts a new statement, which the negation reaches only through a verb of belief.
NEW_PREDICATE = re.compile(r"\b(?:is|are|was|must be|i|suggests?|means|indicates?|points)\b|说明")
BELIEF = re.compile(
    r"\b(?:think|believe|say|sure|certain|tell|know|determine|whether|if|doubt|unlikely|that"
    r"|confirm|idea|evidence|convinced)\b"
)
NEGATION_AFTER = re.compile(
    rf"(?: (?:{_ADVERB}|,(?= (?:however|though) ,)|(?:however|though) ,|1|option|sounds?))*"
    r"(?: (?:is|are|was|were|does|do|did|can|could|would|will|seems?|looks?|sounds?|has|should)"
    rf"(?: (?:{_ADVERB}|be|been|all|an?|the))*"
    r" (?:not(?! only| wrong)|never|wrong|incorrect|false|unlikely|impossible|absent|missing|out"
    r"|ruled out|eliminated|excluded|silent|inaudible|less likely|too \w+|mistake|distractor)\b"
    r"|(?: [-:?—.])+(?: (?:that|it|this) is)? (?:(?:no|nope|wrong|incorrect|false|unlikely|absent"
    r"|ruled out|not (?:present|heard|audible|correct|right|really|likely))(?= [-.,;!\n]))"
    r"| \? (?:no|not)\b|(?: [-:—])? (?:✗|incorrect|wrong)"
    r"|(?: [:?])? ?(?:选?项)?[都均也则并是]*(?:不[对是正符合可太像在]|错|没有|未|可以排除|被?排除))"
)
# Anything unfavourable in the rest of the clause is enough to stop a bare mention counting.
DISFAVOUR = re.compile(
    r"\b(?:nowhere|least|worst|poor(?:ly)?|wrong|incorrect|irrelevant|beyond|no sense|fails?"
    r"|implausible|improbable|doubtful|(?:is|are|does|do|can) not(?! (?:the |an? )?@))\b"
)
# Raised, compared or supposed, but not asserted.
ASIDE = re.compile(
    r"\b(?:whether|if|unless|at first|initially|originally|earlier|previously|thought|tempt\w+"
    r"|(?:second|next) (?:best|most)|runner - up|alternative (?:answer|option|choice)"
    r"|(?:first|initial|previous) (?:guess|answer|instinct|impression|thought|choice)"
    r"|(?:might|may|could) (?:think|say|choose|pick|suggest|mistake)|for example|such as"
    r"|(?:wrong|incorrect|other) (?:answers?|options?|choices?)"
    r"|(?:people|some|others|many)(?: \w+){0,2} (?:pick|choose|say|select|answer)"
    r"|mistaken|confused with|as for"
    r"|was (?:going|about|leaning|inclined)|asks?|asked(?! is)|asking|please"
    r"|(?:answer|reply|respond) with)\b"
    r"|如果|假如|虽然|尽管|是否|起初|一开始|最初|本来|原本|以为|(?<!相对)比(?!较)"
)
# The same, unless an answer cue follows: "although it is faint the answer is D".
COMPARISON = re.compile(
    r"\b(?:than|unlike|compared (?:to|with)|versus|vs|between|although|though|despite"
    r"|consider\w*)\b"
)
COUNTERFACTUAL = re.compile(
    r"\b(?:if (?!i (?:had|have|were|must)|forced|pressed)|had (?:it|there|the)|otherwise)"
    r"[^.!?\n]*\bwould\b[^.!?,\n]*$|(?:如果|假如)(?!非要|必须|一定要|要选)[^.!?\n]*$"
)
ALL_BUT = re.compile(r"\b(?:anything|everything|all|any) but(?: an?| the| option)?$")
ASIDE_AFTER = re.compile(
    r" (?:would(?! be (?:my|the|correct|right))|(?:might|could|may) (?:seem|sound|also|look)"
    r"|(?:is|was|seems) (?:also )?(?:tempting|close\b|(?:possible|plausible)(?= , (?!and)))"
    r"|earlier|at first|initially)"
    r"|的话| ?(?:选?项)?通常"
)
REPAIR = re.compile(
    r"(?:^|[-.,;:!?\n—] |\b(?:but|it is|no|oh|hmm|um|uh) )(?:wait|actually|no [,.]|no wait)"
    r"|\b(?:but|however)\b[^.\n]{0,60} it is(?: an?| the)?$|\b(?:another|second) (?:listen|look)"
    r"|\b(?:correction|on (?:second thoughts?|reflection)|i meant?|scratch that|oops|hold on"
    r"|(?:listening|looking|listened|thinking) again|let me (?:reconsider|correct)|sorry ,"
    r"|i was (?:wrong|mistaken)|(?:edit|update) :"
    r"|my mistake|changed? my mind|or rather|on closer)"
    r"|不对|等等|等一下|更正|其实|错了|再[听想]"
)
RETRACTION = re.compile(
    r"\b(?:wait|actually|no|hmm)\b[ ,.]*(?:no\b(?! \w)|that is (?:wrong|incorrect|not right)"
    r"|i (?:am not sure|can not tell|do not know))"
    r"|\bscratch that|\bi take that back|[.,] ?不对 [.,\n]"
)
REFUSAL = re.compile(
    r"\b(?:can not|could not|unable to|not able to|no way to|impossible to|do not have)"
    r"(?: \w+){0,3}? (?:tell|determine|listen|process|access|answer|say|count|analy[sz]e|decide"
    r"|identify|ability|(?:hear|play|see) (?:the |any |this )?(?:audio|clip|video|recording))"
    r"|\b(?:as an ai|(?:text|language) model|not enough information)\b"
    r"|\bdo not know|\bno (?:idea|audio)|\b(?:hard|difficult) to (?:tell|say)|无法|不能确定|不知道"
)
ALSO = re.compile(r"\b(?:also|too|as well|additionally|plus|so is)\b|也|还有|以及")
EVERYTHING = re.compile(
    r"\ball (?:of (?:the above|them|these|the options)|(?:\d+ |the )?(?:options|choices|are)\b"
    r"|\d+ [.\n]|(?=but|except))|^all [.\n]|\beverything (?=but|except)|全选|以上[都全均]|全部"
)
# Puts a second candidate beside the one just given.
OTHERWISE = re.compile(
    r"(?:\bor(?: maybe| perhaps| possibly| else)?(?: it (?:is|(?:could|might) be))?"
    r"|\b(?:could|might|may) (?:also|equally|just as well) be|\b(?:so|as) (?:is|does|could)"
    r"|或者是?|也可能是)(?: an?| the| option)? ?$"
)
