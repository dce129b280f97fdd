"""Texts of the dialogue task: goals, characters and scenarios."""

from typing import NamedTuple

from avdialog.benchmarks.multi.suite.texts import Text


class Trait(NamedTuple):
    """A goal or a character, with the two lines that it adds to a dialogue.

    A goal's lines ask for it, early and late. A character's are an aside and a farewell.
    """

    description: Text
    early: Text
    late: Text


GOALS: dict[str, tuple[Trait, ...]] = {
    "daily": (
        Trait(
            ("Get one or two practical tips.", "得到一两条实用的建议。"),
            ("Do you have a practical tip for me?", "你有什么实用的建议吗？"),
            ("What mistake do people often make with this?", "这种事大家常犯什么错？"),
        ),
        Trait(
            ("Leave with a simple plan.", "理出一个简单的计划。"),
            ("Help me make a simple plan for it.", "帮我做个简单的计划吧。"),
            ("So what should I do first, starting today?", "那从今天开始，我该先做什么？"),
        ),
        Trait(
            ("Enjoy a light chat about it.", "轻松地聊聊这件事。"),
            ("I just feel like chatting. What do you make of it?", "我就是想聊聊，你怎么看？"),
            ("Tell me something fun that has to do with all this.", "说点跟这有关的趣事给我听吧。"),
        ),
        Trait(
            ("Gain the confidence to go ahead.", "获得放手去做的信心。"),
            ("Do you think someone like me can manage it?", "你觉得像我这样的人能做好吗？"),
            ("Give me a few words to keep me going.", "说几句给我打打气吧。"),
        ),
    ),
    "emotional": (
        Trait(
            ("Be heard, without being given advice.", "被倾听，而不是得到建议。"),
            (
                "I am not after advice. I only need someone to listen.",
                "我不是想要建议，只想有人听我说说。",
            ),
            (
                "Can you understand why this matters so much to me?",
                "你能明白这件事为什么对我这么重要吗？",
            ),
        ),
        Trait(
            ("Find one small next step.", "找到可以迈出的一小步。"),
            (
                "I do not know what to do next. Where would you start?",
                "我不知道接下来怎么办，你会从哪儿开始？",
            ),
            ("Name one small thing that I could do tonight.", "说一件我今晚就能做的小事吧。"),
        ),
        Trait(
            ("Understand their own feelings.", "弄明白自己的感受。"),
            ("Why do you think this affects me so strongly?", "你觉得这件事为什么对我影响这么大？"),
            ("Is it normal to feel several things at once?", "同时有好几种感受，这正常吗？"),
        ),
        Trait(
            ("Find the words to tell someone close.", "想好怎么跟亲近的人开口。"),
            (
                "I want to tell someone close how I feel, but how?",
                "我想跟亲近的人说说感受，可怎么说呢？",
            ),
            (
                "If I phoned a friend now, what could my first words be?",
                "要是现在打给朋友，第一句该说什么？",
            ),
        ),
    ),
}

CHARACTERS: tuple[Trait, ...] = (
    Trait(
        ("Reserved, and slow to open up.", "内向，不轻易敞开心扉。"),
        ("I do not usually talk this much about myself.", "我平时不怎么说自己的事。"),
        ("That is all I wanted to say. Goodbye for now.", "我想说的就这些，先这样吧。"),
    ),
    Trait(
        ("Blunt, with no patience for stock phrases.", "直率，受不了套话。"),
        ("Be straight with me. I cannot stand empty phrases.", "有话直说，我受不了空话。"),
        ("Right, I have said my piece. I am off.", "行，该说的都说了，我走了。"),
    ),
    Trait(
        ("Polite, and worried about being a bother.", "客气，总怕给人添麻烦。"),
        ("Sorry to go on about it. I hope I am not a bother.", "抱歉一直说这个，希望没烦到你。"),
        ("I have kept you long enough. Thank you for your time.", "耽误你这么久，谢谢你抽时间。"),
    ),
    Trait(
        ("Analytical, and apt to overthink.", "爱分析，容易想太多。"),
        ("I am the kind who goes over every detail ten times.", "我这个人，每个细节都要想上十遍。"),
        (
            "I will go and write my thoughts down. Talk to you later.",
            "我去把想法写下来，回头再聊。",
        ),
    ),
    Trait(
        ("Talkative, and quick to joke at their own expense.", "健谈，爱拿自己开玩笑。"),
        ("My life would make a fine soap opera, you know.", "我的生活都能拍成连续剧了。"),
        ("I had better stop before I talk your ears off. Bye.", "再说下去你耳朵都要起茧了，拜拜。"),
    ),
)


# Scenarios of the dialogues. No line answers the model, whose replies a script cannot know.


class Scenario(NamedTuple):
    """The user's situation, and the lines in which they tell it."""

    description: Text
    #: Six of (emotion, English, Chinese). A short script keeps the first two and the last, so
    #: the last needs none between. It is where the mood settles.
    lines: tuple[tuple[str, str, str], ...]


_DAILY = (
    Scenario(
        ("Is cooking for friends for the first time.", "第一次下厨招待朋友。"),
        (
            (
                "happy",
                "Four friends are coming to dinner on Saturday.",
                "周六有四个朋友来家里吃饭。",
            ),
            (
                "anxious",
                "I have never cooked for more than two people.",
                "我从没给两个以上的人做过饭。",
            ),
            ("neutral", "One of them does not eat meat.", "他们当中有一个不吃肉。"),
            ("anxious", "And my kitchen has only two pans.", "而且我的厨房里只有两口锅。"),
            (
                "surprised",
                "Oh, a message. Someone is bringing a cake!",
                "哦，来消息了，有人要带蛋糕来！",
            ),
            (
                "happy",
                "It will be nice to have everyone at one table.",
                "大家能围坐一桌，想想就不错。",
            ),
        ),
    ),
    Scenario(
        ("Is planning a weekend by the sea.", "正在计划去海边过周末。"),
        (
            ("excited", "I am going to the seaside this weekend!", "这个周末我要去海边啦！"),
            (
                "neutral",
                "It is two days, and I have booked nothing yet.",
                "一共两天，我还什么都没订。",
            ),
            ("neutral", "I would like to keep it cheap.", "我想尽量少花点钱。"),
            ("anxious", "The forecast says Sunday might be wet.", "天气预报说周日可能下雨。"),
            ("neutral", "The train takes about three hours each way.", "坐火车单程大约三个小时。"),
            (
                "happy",
                "Mostly I want to sit and listen to the waves.",
                "我最想的就是坐着听听海浪。",
            ),
        ),
    ),
    Scenario(
        ("Has just taken up running.", "刚开始练习跑步。"),
        (
            ("tired", "I just got back from my first run in years.", "我刚跑完步，好几年没跑了。"),
            ("tired", "After ten minutes my legs were like stone.", "才十分钟，腿就像灌了铅。"),
            (
                "neutral",
                "My aim is to run a short race in spring.",
                "我的目标是春天参加一场短程比赛。",
            ),
            ("anxious", "I tend to give things up after two weeks.", "我做事常常两个星期就放弃。"),
            ("neutral", "There is a park just around the corner.", "我家拐角就有一个公园。"),
            ("happy", "Still, I did get out of the door today.", "不管怎样，今天我总算出门跑了。"),
        ),
    ),
    Scenario(
        ("Needs a birthday present for their father.", "要给父亲挑生日礼物。"),
        (
            ("neutral", "My father turns sixty next week.", "我爸下周就六十岁了。"),
            (
                "anxious",
                "I need a present, and he says he wants nothing.",
                "我得准备礼物，可他说什么都不要。",
            ),
            ("neutral", "He spends most of his time in the garden.", "他大部分时间都待在花园里。"),
            ("tired", "I walked around the shops all afternoon.", "我在商场里转了整整一下午。"),
            (
                "excited",
                "Oh, I could make an album of old photos!",
                "对了，我可以做一本老照片相册！",
            ),
            ("happy", "I am looking forward to seeing his face.", "我很期待看到他那天的表情。"),
        ),
    ),
    Scenario(
        ("Is clearing out a cluttered flat.", "正在整理杂乱的房间。"),
        (
            ("neutral", "I have decided to clear out my whole flat.", "我决定把家里彻底收拾一遍。"),
            (
                "tired",
                "Three hours in, it looks worse than before.",
                "收拾了三个小时，反而更乱了。",
            ),
            (
                "disgusted",
                "There was a moldy sandwich behind the desk.",
                "书桌后面有个发霉的三明治。",
            ),
            (
                "surprised",
                "Look at that, here is the watch I lost!",
                "哎呀，我丢的那块手表在这儿！",
            ),
            ("neutral", "The books are the hardest to part with.", "最舍不得扔的是那些书。"),
            ("relieved", "At least I can see some of the floor now.", "至少现在能看到一点地板了。"),
        ),
    ),
    Scenario(
        ("Is about to adopt a kitten.", "即将领养一只小猫。"),
        (
            ("excited", "I am bringing a kitten home on Friday!", "周五我就要接一只小猫回家了！"),
            ("neutral", "I have never looked after an animal before.", "我以前从来没养过动物。"),
            ("anxious", "She will be alone while I am at work.", "我上班的时候，它得自己在家。"),
            ("neutral", "So far I have bought a bowl and a basket.", "目前我买了一个碗和一个窝。"),
            (
                "happy",
                "At the shelter she fell asleep on my shoe.",
                "在救助站，它趴在我鞋上睡着了。",
            ),
            ("happy", "The place will feel much more like a home.", "以后这里就更有家的样子了。"),
        ),
    ),
    Scenario(
        ("Wants to make use of a long commute.", "想把漫长的通勤时间利用起来。"),
        (
            ("tired", "I spend two hours a day on the bus.", "我每天要在公交车上耗两个小时。"),
            (
                "neutral",
                "I would like to do something useful with that time.",
                "我想用这段时间做点有用的事。",
            ),
            (
                "angry",
                "Today a man played loud videos the whole way.",
                "今天有个人一路都在外放视频。",
            ),
            ("neutral", "Reading on the road makes me dizzy.", "在车上看书我会头晕。"),
            ("happy", "I have always wanted to learn Spanish.", "我一直都想学西班牙语。"),
            (
                "neutral",
                "Tomorrow I will pack my headphones, for a start.",
                "明天我先把耳机带上再说。",
            ),
        ),
    ),
    Scenario(
        ("Is trying to grow vegetables on a balcony.", "试着在阳台上种菜。"),
        (
            ("happy", "I have started growing tomatoes on my balcony.", "我开始在阳台上种番茄了。"),
            ("anxious", "Some of the leaves are turning yellow.", "有几片叶子开始发黄了。"),
            (
                "neutral",
                "They get about four hours of sun a day.",
                "它们每天大约能晒四个小时太阳。",
            ),
            (
                "disgusted",
                "There are sticky little bugs on one stem.",
                "有一根茎上爬着黏糊糊的小虫。",
            ),
            ("surprised", "Hang on, this one has a flower!", "等一下，这棵开花了！"),
            (
                "happy",
                "Even one tomato of my own would make my summer.",
                "哪怕只结一个番茄，这个夏天也值了。",
            ),
        ),
    ),
)

_EMOTIONAL = (
    Scenario(
        ("Has lost their job after eight years.", "工作了八年，刚刚被裁员。"),
        (
            ("sad", "I lost my job today, after eight years.", "干了八年，我今天被裁了。"),
            (
                "angry",
                "They told me in a meeting that took five minutes.",
                "他们开了个五分钟的会就把我打发了。",
            ),
            ("anxious", "My savings will only last until summer.", "我的存款只够撑到夏天。"),
            ("sad", "I did not even get to say goodbye to my team.", "我连跟同事道别都没来得及。"),
            ("tired", "The thought of interviews wears me out.", "一想到要面试，我就觉得累。"),
            (
                "neutral",
                "I suppose I still have everything I learned there.",
                "不过，在那儿学到的本事还是我的。",
            ),
        ),
    ),
    Scenario(
        ("Is grieving for an old dog.", "正为去世的老狗伤心。"),
        (
            ("sad", "My dog died on Sunday. She was fourteen.", "我的狗周日走了，它十四岁。"),
            (
                "sad",
                "I still listen for her when I open the door.",
                "每次开门，我还会留意它的动静。",
            ),
            ("angry", "Someone at work said it was only a dog.", "有个同事居然说，不就是条狗嘛。"),
            (
                "anxious",
                "I keep wondering if I noticed too late.",
                "我总在想，是不是我发现得太晚了。",
            ),
            ("tired", "I have hardly slept since then.", "从那以后我几乎没怎么睡。"),
            (
                "relieved",
                "She did have a good life, and I was with her.",
                "它这一生过得很好，我也一直陪着它。",
            ),
        ),
    ),
    Scenario(
        ("Dreads retaking an important exam.", "害怕即将重考的重要考试。"),
        (
            ("anxious", "My final exam is in three days.", "还有三天就是我的结业考试。"),
            (
                "fearful",
                "I failed it once, and this is my last chance.",
                "我已经挂过一次，这是最后的机会。",
            ),
            (
                "tired",
                "I study until two, and nothing stays in my head.",
                "我每天学到两点，可什么都记不住。",
            ),
            ("sad", "My parents gave up so much for my studies.", "为了供我读书，爸妈付出了太多。"),
            ("anxious", "What if my mind goes blank again?", "万一脑子又一片空白怎么办？"),
            ("neutral", "I do know more than I did last time.", "不过，我确实比上次懂得多了。"),
        ),
    ),
    Scenario(
        ("Has fallen out with their best friend.", "和最好的朋友闹翻了。"),
        (
            (
                "angry",
                "My best friend told everyone a secret of mine.",
                "我最好的朋友把我的秘密告诉了所有人。",
            ),
            ("angry", "Then she said I was being too sensitive.", "她还说是我太敏感了。"),
            ("sad", "We have been close since we were six.", "我们从六岁起就形影不离。"),
            (
                "anxious",
                "I will have to see her at a wedding next week.",
                "下周的婚礼上我还得见到她。",
            ),
            ("sad", "I said some harsh things myself.", "我自己也说了些很重的话。"),
            (
                "neutral",
                "I think I do not want to lose her over this.",
                "我想，我并不愿意因此失去她。",
            ),
        ),
    ),
    Scenario(
        ("Is lonely in a new city.", "刚搬到新城市，感到孤独。"),
        (
            (
                "sad",
                "I moved here two months ago and still know nobody.",
                "搬来两个月了，我还是谁都不认识。",
            ),
            (
                "sad",
                "Some weekends I do not speak to a single person.",
                "有时整个周末我都没跟人说过话。",
            ),
            (
                "tired",
                "On calls home I pretend that all is well.",
                "给家里打电话，我总装作一切都好。",
            ),
            ("anxious", "Maybe coming here was a big mistake.", "也许来这里是个天大的错误。"),
            (
                "neutral",
                "There is a choir that meets near my street.",
                "我家附近有个合唱团定期活动。",
            ),
            (
                "relieved",
                "It is good to have said this out loud at last.",
                "终于把这些说出口，心里松快了些。",
            ),
        ),
    ),
    Scenario(
        ("Is worn out from caring for their mother.", "照顾母亲，身心俱疲。"),
        (
            ("tired", "I have been looking after my mother for a year.", "我照顾妈妈已经一年了。"),
            (
                "sad",
                "This morning I snapped at her, and I feel awful.",
                "今天早上我冲她发了火，心里很难受。",
            ),
            (
                "angry",
                "My brother only ever phones to criticize.",
                "我哥每次打电话来都只会挑毛病。",
            ),
            (
                "fearful",
                "I am scared that she will fall while I am out.",
                "我很怕我不在家时她会摔倒。",
            ),
            ("tired", "I cannot remember my last day off.", "我都想不起上次休息是哪天了。"),
            (
                "neutral",
                "Perhaps I cannot do all of this on my own.",
                "也许这些事我不能全靠一个人扛。",
            ),
        ),
    ),
    Scenario(
        ("Has won a dream job, far from home.", "得到了梦想的工作，却要远离家乡。"),
        (
            ("excited", "I got the job I have wanted for years!", "我拿到了盼了好多年的那份工作！"),
            (
                "anxious",
                "But it means moving to the other side of the world.",
                "可这意味着要搬到地球的另一边。",
            ),
            (
                "sad",
                "My grandmother is ninety, and I see her every week.",
                "奶奶九十岁了，我每周都去看她。",
            ),
            (
                "fearful",
                "What if they find out I am not good enough?",
                "万一他们发现我不够好怎么办？",
            ),
            ("anxious", "They want my answer by Friday.", "他们要我周五之前答复。"),
            (
                "happy",
                "Whatever I decide, I am proud that they chose me.",
                "不管怎么决定，能被选中我都很自豪。",
            ),
        ),
    ),
    Scenario(
        ("Is getting over the end of a long relationship.", "一段多年的感情刚刚结束。"),
        (
            (
                "sad",
                "My partner and I broke up after five years.",
                "我和对象在一起五年，还是分手了。",
            ),
            ("sad", "Half of the shelves at home are empty now.", "现在家里的架子空了一半。"),
            ("angry", "Our friends knew it was coming before I did.", "朋友们居然比我还早知道。"),
            ("fearful", "I am afraid that I will always be alone.", "我怕自己以后会一直一个人。"),
            (
                "tired",
                "I am tired of checking my phone all night.",
                "整晚不停地看手机，我真的累了。",
            ),
            (
                "relieved",
                "In a way, I am glad that the arguing is over.",
                "不过，总算不用再吵架了。",
            ),
        ),
    ),
)

SCENARIOS = {"daily": _DAILY, "emotional": _EMOTIONAL}
