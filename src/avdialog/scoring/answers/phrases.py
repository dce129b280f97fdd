"""English and Chinese patterns that show what a reply means by a mention.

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
    r"|\b(?:choose|chose|select|selected|pick|(?:go|(?<!keep )going|stick|sticking) (?:with|for)"
    r"|opt for"
    r"|best (?:described|captured|matched) (?:by|as|in)|(?:matches|corresponds to)(?= option)"
    r"|(?:i (?:would |will |can )?|we )(?:identify|categori[sz]e|classify|label)(?: \w+){1,12} as"
    r"|settle on|(?:would|will|to) (?:say|guess)|lean(?:ing)? towards?|make (?:it|that)"
    r"|(?:change|changing|switch|switching|revise)(?: \w+){0,2} to|i meant?|leaving"
    r"|(?<!he )leaves|(?:end(?:s|ed)? up|are left) with)"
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
    r"(?:\b(?:so|therefore|thus|hence|overall|in conclusion|in short|(?<!and )finally)(?: ,)?"
    rf"(?: i think)?(?: (?:it|this|that|he|she|they)(?: {_ADVERB})* {_BE})?"
    rf"|所以|因此|综上(?:所述)?|故|→){_LEAD_IN}"
)
ASSERTION = re.compile(
    rf"(?:\b(?:(?!might|could|may){_BE}|was|were|sounds?|seems?|looks?|appears?|feels?|think"
    r"|believe|say"
    r"|guess|i (?:can )?hear)(?: like)?"
    rf"|是|听起来很?|显得很?|觉得|认为){_LEAD_IN}"
)
NAMES_IT = re.compile(rf"\b(?:it|this|that)(?: {_ADVERB})* (?:is|was|must be){_LEAD_IN}")
RIVAL = re.compile(
    r" (?:is|seems) (?:equally|just as|as likely|another [.!\n])| (?:也|同样)有?可能"
)
# Nothing of the clause comes before the mention, or after it.
OPENS = re.compile(
    r"(?:^|[.!?;:,\n—]|\b(?:but|wait|actually|no)\b)"
    rf"(?: (?:{_ADVERB}|the|an?|options?|[-•#>]|\d))*(?: ?选项)? ?$"
)
SUBORDINATE = re.compile(r"\b(?:since|because|as|while|whereas|and)(?: option)?$|因为$")
CLOSES = re.compile(
    r"(?: 1| now|(?: >)+)? ?(?:[-.!?;:,\n—]|(?:because|since|as|not|while|whereas)\b|因为|吧|$"
    r"|and (?:it|the \S+) (?:is|are|was|looks|sounds)\b)"
)
STARTS_LINE = re.compile(r"(?:^|\n)(?: (?:[-•+#>]|\d+ \.?|option|the|an?))* ?$")

CLAUSE_BREAK = re.compile(
    r"[.!?;:,\n—]| - |\b(?:but|so|because|since|and|yet|therefore|thus|hence|just|however|which)\b"
    r"|\b(?:while|whereas)\b|而是|但|所以|因此|因为|不过|应该是"
)
NOT_NEGATION = re.compile(
    r"\b(?:no|without(?: a| any)?) (?:doubt|question)|\bnot (?:only|just)\b|\bno wait|\bwait no\b"
    r"|\bno(?: no)+\b"
    r"|\bnothing but|\bnone other than|非常|不得不|不[过断停错仅但禁少同时]|不住(?!在)|毫?无疑问?"
    r"|没错"
)
# These hold a negation or a condition, and deny nothing.
PLEASANTRY = re.compile(
    r"(?: ,)? (?:if (?:i|my memory|memory) (?:remember|recall|serves|heard|saw|counted)"
    r"(?: (?:me|you|it))?(?: (?:correctly|right|rightly|well))?"
    r"|(?:if|unless) i am (?:not )?(?:mistaken|wrong)|(?:do )?(?:not|never) forg[eo]t(?:ten)?"
    r"|how could i forget|no (?:problem|worries)|believe it or not"
    r"|(?:do not|not to) worry(?: about(?: [a-z]+){1,3}(?= [,.!]))?)\b"
    r"|(?:如果|要是)?我?没有?[记看听]错的?话?|(?:怎么会|不会|没有?)忘记?|没问题|别担心"
)
NEGATION = re.compile(
    r"\b(?:not|no|never|neither|nor|without|hardly|nothing|none|unlikely|unable|impossible|doubt"
    r"|instead of|except|excluding|rul(?:e|es|ed|ing) out|eliminat\w+|exclude[sd]?|reject\w*"
    r"|stop(?:s|ped) being|forget|ignor(?:e|ing)|disagree|(?:wrong|incorrect|mistake) to"
    r"|lacks?|absence|far from|(?:rather|other) than|(?<!are )skipping)\b|[不没非无未]|排除|除了"
)
# These deny the statement whose subject they begin: "none of the stars is blue".
NEGATED_SUBJECT = re.compile(r"^ ?(?:nothing|none of|neither of|no 1)\b(?!.*\b(?:it|i|there)\b)")
# A verb starts a new statement, which the negation reaches only through a verb of belief.
NEW_PREDICATE = re.compile(
    r"\b(?:is|are|was|must be|i|suggests?|(?<!no )means|indicates?|points)\b|说明"
)
BELIEF = re.compile(
    r"\b(?:think|believe|say|sure|certain|tell|know|determine|whether|if|doubt|unlikely|that"
    r"|confirm|idea|evidence|convinced|said|told|mention(?:ed)?)\b"
)
NEGATION_AFTER = re.compile(
    rf"(?: (?:{_ADVERB}|,(?= (?:however|though) ,)|(?:however|though) ,|1|option|sounds?))*"
    r"(?: (?:is|are|was|were|does|do|did|can|could|would|will|seems?|looks?|sounds?|has|should)"
    rf"(?: (?:{_ADVERB}|be|been|all|an?|the))*"
    r" (?:not(?! only| wrong)|never|wrong|incorrect|false|unlikely|impossible|absent|missing|out"
    r"|ruled out|eliminated|excluded|silent|inaudible|less likely|too \w+|mistake|distractor)\b"
    r"|(?: [-:?—.])+(?: (?:that|it|this) is)? (?:(?:no|nope|wrong|incorrect|false|unlikely|absent"
    r"|ruled out|not (?:present|heard|audible|correct|right|really|likely))(?= [-.,;!\n]))"
    r"| \? (?:no|not|i do not think so|i doubt it)\b|(?: [-:—])? (?:✗|incorrect|wrong)"
    r"|(?: [:?])? ?(?:选?项)?[都均也则并是]*(?:不[对是正符合可太像在]|错|没有|未|可以排除|被?排除))"
)
# Anything unfavourable in the rest of the clause is enough to stop a bare mention counting.
DISFAVOUR = re.compile(
    r"\b(?:nowhere|(?<!at )least|worst|poor(?:ly)?|wrong|incorrect|irrelevant|beyond|no sense"
    r"|fails?"
    r"|implausible|improbable|doubtful|(?:is|are|does|do|can) not(?! (?:the |an? )?@))\b"
)
# Raised, compared or supposed, but not asserted.
ASIDE = re.compile(
    r"\b(?:whether|if|unless|thought|believed|assumed|tempt\w+|used to be|wish|wonder\w*"
    r"|hop(?:e|ed|ing) (?:it|for)"
    r"|would (?:love|like) to (?:see|hear)|i (?:would )?need(?! to)|get ready"
    r"|(?:usually|typically|normally|generally) (?:there|it|they)"
    r"|imagine (?=it|that|an?\b)|pretend"
    r"|(?:are|is|can) (?:usually|often|typically|normally|generally|commonly|sometimes|also be)"
    r"|(?:second|next) (?:best|most)|runner - up|alternative (?:answer|option|choice)"
    r"|(?:first|initial|previous) (?:guess|answer|instinct|impression|thought|choice)"
    r"|(?:might|may|could) (?:think|say|choose|pick|suggest|mistake)|for example|such as"
    r"|(?:wrong|incorrect|other) (?:answers?|options?|choices?)"
    r"|(?:people|some|others|many)(?: \w+){0,2} (?:pick|choose|say|select|answer|think|assume)"
    r"|mistaken|confused with|as for"
    r"|was (?:going|about|leaning|inclined)|asks?|asking"
    r"|asked(?! (?:about |for )?(?:is|was)| me to remember)"
    r"|please (?:choose|select|pick|answer|reply|respond|tell|say|specify|provide|confirm|clarify)"
    r"|(?:answer|reply|respond) with)\b"
    r"|如果|假如|虽然|尽管|是否|以为|(?<!相对)比(?![较赛])"
)
# What held, or was said, before now. Not "the slide from earlier", nor what the user said then.
FORMERLY = re.compile(
    r"\b(?:at first|i first|initially|originally|previously|formerly"
    r"|(?<!the )(?<!your )(?<!from )earlier)\b"
    r"|起初|一开始|最初|本来|原本"
)
FORMERLY_AFTER = re.compile(r" (?:earlier|at first|initially|originally|before(?= [.,;!\n]| but))")
RECALL = re.compile(
    r"\byou(?: \w+){0,2} (?:said|say|told|mentioned|mentioning|saying|telling|shared|showed)\b"
    r"|\bi (?:do |still )?(?:remember|recall)\b|[你您]\w{0,6}(?:说|提[到过起]|告诉)|我记得"
)
# "It changed from red to blue", and "it was red, but now it is blue".
CHANGED_FROM = re.compile(
    r"(?:\b(?:chang|turn|switch|shift|fad|went|goes|gone|dropp|r[io]se|fell|increas|decreas|down"
    r"|up\b|walk"
    r"|(?:he|she|they|you) (?:has |have )?moved|(?:move|take) (?:it|that|the|@))\w*(?: \S+){0,3} "
    r"(?:from|out of)(?: the| an?| bin| box)?"
    r"|[从由]) ?$"
)
CHANGED_TO = re.compile(r"(?: \w+){0,2} (?:to|into|and put)\b| ?色?(?:变|换|改|转|减|增)")
WAS = re.compile(r"\b(?:was|were|had been|started(?: out| off)?(?: as| with)?)\b|刚才|之前|原来")
NOW = re.compile(
    r"[^?]*(?:\bnow(?: [\w,]+){0,5} @|@ now\b|\b(?:now (?:, )?it is|is now) \w+ [.!\n]"
    r"|\bit is \w+ now"
    r"|\b(?:it|which|but|then)(?: has| is)? (?:turned|became|changed|switched)\b|\bno longer"
    r"|\bnot any ?more|现在[^.,]{0,6}[@是]|变成|变为)"
)
NOW_BEFORE = re.compile(r"@ now\b|\bnow\b[^.@]{0,20}@|现在[^.@]{0,8}@")
# A number that limits a count, or is what remains to be done, is not the count.
BOUND = re.compile(
    r"(?:\b(?:at least|at most|up to|out of|almost|nearly|plus|minus|give me|another|(?<=, )go for)"
    r"|至少有?|最多有?) ?$"
)
BOUND_AFTER = re.compile(
    r" (?:(?:, )?(?:plus|minus)\b|or (?:more|fewer|less)\b|(?:more )?to go\b|(?:more|less) than\b"
    r"|of wh(?:om|ich)\b)"
)
# A number that is taken as known, as in "the two players", or is a part of one just given.
DEFINITE = re.compile(r"\b(?:the|these|those)$")
PART = re.compile(
    r"(?:[\d@][^.!?\n]*(?:, with|\bincluding|\beach (?:with|has|having))"
    r"|@(?: [a-z]+){1,3} :)(?: @(?: [a-z]+){1,2}?(?: ,| and| , and))*$"
)
# Named only to place or to compare something else.
BESIDE = re.compile(
    r"\b(?:next to|beside|besides|near|nearby|behind|alongside|in front of|close to|opposite"
    r"|(?:left|right|top) of|above|below|under|beneath|underneath|against|past|around the|among"
    r"|(?:just|much|bit|shaped|same \w+|as \w+) (?:like|as)|similar to|reminds? (?:me|you) of"
    r"|contrast\w*(?: \w+)? (?:with|to))(?: (?:the|an?|that|this|those|your))?"
    r"(?: (?!(?:is|are|was|were|sits|stands)\b)[\w@]+){0,2}$"
)
BESIDE_AFTER = re.compile(
    r" - (?:shaped|like)\b| (?:like|shaped) (?=[a-z]+ [.,])(?!it|that|this|you|before)"
    r"|(?: @)? ?\w{0,4}(?:旁边|附近|后面|前面|一样)"
)
# A question that has no mark, as in a transcript, or whose mark is far off.
_AUXILIARY = r"(?:is|was|are|were|could|would|might|can|do|does|did|will|should|have|has)(?: not)?"
QUESTION = re.compile(
    rf"(?:^|[.!?\n])(?: (?:so|or|and|but|hmm|um|well|wait|sorry|,))* {_AUXILIARY} "
    r"(?:the|your|that|this|there)\b[^.!?;:,\n—]*$"
    r"|(?:^|[.!?\n]) (?:is|was|are|were|could|would|does|did)$"
    r"|(?:(?:^|[.!?;:,\n—]|\b(?:so|or|and|but|slide|see|sure|know|remember|tell))"
    rf" (?:{_AUXILIARY} (?:it|they|he|she|we|i|there|(?<!do not )(?<!have )you)|(?:what|how) about)"
    r"\b(?! (?:is|was|are)\b))[^.!?;:,\n—]*$"
)
# A request that has the form of a question.
REQUEST = re.compile(
    r"\b(?:(?:can|could|would|will) you(?: please)? "
    r"(?:pass|hand|give|bring|put|move|place|get|take)"
    r"|(?:can|could|may) i(?: please)? (?:have|get|take))\b"
)
ASKS_AFTER = re.compile(r"[^.!?;:,\n—]*(?:\?|吗)")
TAG_AFTER = re.compile(
    rf"[^.!?;:,\n—]*(?:\b(?:right|correct|yes|(?:{_AUXILIARY}) (?:it|you|he|she|they))\b"
    r"|对[吗吧]|是[吗吧]|对不对|吧| - | (?:and|but|so) )"
)
CONFIRMED = re.compile(r"[^.!?\n]*\? (?:yes|yeah|yep|indeed|it is [.!])|[^.!?\n]*\? ?(?:是的|对)")
# An aside, unless an answer cue follows: "although it is faint the answer is D".
COMPARISON = re.compile(
    r"\b(?:although|though|despite|consider\w*)\b"
    r"|\b(?:than|unlike|compared (?:to|with)|versus|vs|between)\b(?!.* (?:is|are|was)\b)"
)
COUNTERFACTUAL = re.compile(
    r"\b(?:if (?!i (?:had|have|were|must)|forced|pressed)|had (?:it|there|the)|otherwise)"
    r"[^.!?\n]*\bwould\b[^.!?,\n]*$|(?:如果|假如)(?!非要|必须|一定要|要选)[^.!?\n]*$"
)
CONDITION = re.compile(r" if (?!i (?:had|have|were|must)|forced|pressed|you)")
ALL_BUT = re.compile(r"\b(?:(?:any|every)(?:thing| \w+)?|all) but(?: an?| the| option)?$")
ASIDE_AFTER = re.compile(
    r" (?:would(?! be (?:my|the|correct|right|next))|(?:might|could|may) (?:seem|sound|also|look)"
    r"|(?:is|was|seems) (?:also )?(?:tempting|close\b|(?:possible|plausible)(?= , (?!and))))"
    r"|的话| ?(?:选?项)?通常"
)
REPAIR = re.compile(
    r"(?:^|[-.,;:!?\n—] |\b(?:but|it is|no|oh|hmm|um|uh) )(?:wait|actually|no [,.]|no wait)"
    r"|\b(?:but|however)\b[^.\n]{0,60} it is(?: an?| the)?$|\b(?:another|second) (?:listen|look)"
    r"|\b(?:correction|on (?:second thoughts?|reflection)|i meant?|scratch that|oops|hold on"
    r"|(?:listening|looking|listened|thinking) again|let me (?:reconsider|correct)"
    r"|sorry(?! (?:to|for the|if|that)\b)|make that|my bad"
    r"|i was (?:wrong|mistaken)|(?:edit|update) :"
    r"|my mistake|changed? my mind|or rather|on closer)"
    r"|不对|等等|等一下|更正|其实|错了|再[听想]|我是说|抱歉|对不起|[,.] 哦?不 ,"
)
RETRACTION = re.compile(
    r"\b(?:wait|actually|no|hmm)\b[ ,.]*(?:no\b(?! \w)|that is (?:wrong|incorrect|not right)"
    r"|i (?:am not sure|can not tell|do not know))"
    r"|\bscratch that|\bi take that back|[.,] ?不对 [.,\n]|\bjust kidding"
    r"|^[.,] (?:or (?:maybe|perhaps) not\b|(?:maybe|perhaps) not [.!\n])"
    r"|^, but (?:it|that) is not (?:the )?(?:correct|right)(?: answer)? [.\n]"
    # Something that is none of the values takes the answer's place.
    r"|^[^.!?\n]{0,20}[ .!,\n]*\b(?:no ,? ?wait|wait ,? ?no|i meant?|make that|or rather|correction"
    r"|(?:sorry|actually|no) ,? ?(?=it is|that is)|sorry(?= , (?:bin|box|number)))[ ,:.]*"
    r"(?:(?:it|that) is )?(?:an? |the |bin |box |number )?"
    r"(?!(?:yes|right|correct|it|that|all|sure|really|true|fine|okay)\b)\w+[ .!\n]*$"
)
REFUSAL = re.compile(
    r"\b(?:can not|could not|unable to|not able to|no way to|impossible to|do not have)"
    r"(?: \w+){0,3}? (?:tell|determine|listen|process|access|answer|say|count|analy[sz]e|decide"
    r"|identify|ability|recall|remember|memory|make out|(?:hear|play|see|view) (?:the |any |this "
    r"|your )?(?:audio|clip|video|recording|slide|screen|image|picture|anything))"
    r"|\b(?:do not|did not|have not|never)(?: \w+){0,3}? (?:recall|remember|told me|tell me)\b"
    r"|\b(?:as an ai|(?:text|language) model|not enough information)\b"
    r"|\bdo not know|\bno (?:idea|audio)|\b(?:hard|difficult) to (?:tell|say)|无法|不能确定|不知道"
    r"|不记得|记不[得清起]|看不[到见清]|没有?告诉"
)
UNSEEN = re.compile(r"\bcan not (?:see|hear)\b")
GUESS = re.compile(r"\b(?:might|could|may|maybe|perhaps|possibly)\b|可能|也许")
ALSO = re.compile(r"\b(?:also|too|as well|additionally|plus|so is)\b|也|还有|以及")
EVERYTHING = re.compile(
    r"\ball (?:of (?:the above|them|these|the options)|(?:\d+ |the )?(?:options|choices|are)\b"
    r"|\d+ [.\n]|(?=but|except))|^all [.\n]|\beverything (?=but|except)|全选|以上[都全均]|全部"
)
# Puts a second candidate beside the one just given.
OTHERWISE = re.compile(
    r"(?:\bor(?: maybe| perhaps| possibly| else)?"
    r"(?: it (?:is|was|(?:could|might) be)| (?:is|was) it| could it be| did you say)?"
    r"|\b(?:but|though|although)(?: it)? (?:(?:could|might|may) be|maybe|possibly|perhaps)"
    r"|\b(?:could|might|may) (?:also|equally|just as well) be|\b(?:so|as) (?:is|does|could)"
    r"|或者是?|也可能是|也许是|要么是?|, 还是)(?: an?| the| option)? ?$"
)
# "The third is loudest; the others are quieter."
SUPERLATIVE = re.compile(
    r"(?: \w+){0,2}? (?:is|was|sounds|seems|looks|has|lasts|moves)(?: \w+ly| by far)?(?: the)? "
    r"(?:\w{3,}est|most \w+)\b| ?\w{0,3}最"
)
COMPARATIVE = re.compile(
    r"(?: [\w,]+){0,2}? (?:is|are|was|were|sounds?|seems?|looks?|ha(?:s|ve)|lasts?|moves?)"
    r"(?: (?:both|all|much|far|a bit|a little|somewhat|\w+ly|an?))* (?:\w{3,}er|less|more)\b"
    r"| ?\w{0,5}(?:更|较|一些|一点)"
)
# The rest of "The second tone."
FRAGMENT = re.compile(r" \w+ [.!;\n]")
# After an opening "right" that only acknowledges.
GOES_ON = re.compile(r" , (?:so )?(?:it|the \w+) (?:is|was|comes) (?:(?!not)\w+ ){0,3}@")
# A stated probability, as in "happy: 80%" or `"happy": 0.8`.
SHARE = re.compile(r"(?: [-:=])? (?:(\d{1,3}(?:\.\d{1,20})?) %|(0\.\d{1,20}|[01])(?= [,\n]))")
COUNTED = re.compile(r"there (?:is|are|was|were)(?: \w+ly)? \d")
# Declares an answer, which may be none of the options.
DECLARED = re.compile(
    r"\banswer (?:is|:)[ :\n•-]* (?!(?:yes|not?|clear|obvious|simple|as|below|based|correct|right"
    r"|in|this|that|the following|therefore|here|easy|straightforward|option|evident"
    r"|\w+ful|enough|okay|fine)\b)"
    r"(?:an? |the )?\w+(?: [,-]? ?\w+)? [.!\n]"
)
