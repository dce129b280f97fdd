"""Texts of the choice tasks: emotion recognition, and the three tasks answered from the voice."""

from avdialog.benchmarks.multi.suite.texts import Text

QUESTIONS: tuple[Text, ...] = (
    ("Going by the words, how does the speaker feel now?", "从话的内容看，说话人现在是什么心情？"),
    (
        "From what is said, what is the speaker's own feeling now?",
        "根据所说的内容，说话人自己现在的感受是什么？",
    ),
    (
        "Which emotion do the speaker's words show them to feel now?",
        "这段话表明说话人此刻是哪种情绪？",
    ),
)

NAMES: dict[str, Text] = {
    "happy": ("happy", "高兴"),
    "sad": ("sad", "难过"),
    "angry": ("angry", "生气"),
    "afraid": ("afraid", "害怕"),
    "disgusted": ("disgusted", "厌恶"),
    "surprised": ("surprised", "惊讶"),
}

#: The speaker names the feeling.
STATED: dict[str, tuple[Text, ...]] = {
    "happy": (
        ("I am delighted with my new job.", "新工作让我特别开心。"),
        ("It makes me so glad to have you all here.", "你们都在这儿，我真高兴。"),
        ("I have been in a wonderful mood all day.", "我一整天心情都好极了。"),
        ("Watching the children play fills me with joy.", "看着孩子们玩，我心里满是喜悦。"),
        ("I am very pleased with how the garden looks.", "花园现在的样子让我很欢喜。"),
        ("I feel so cheerful this morning.", "今天早上我觉得特别愉快。"),
        ("We are together again, and I could not be happier.", "我们又团聚了，我再开心不过了。"),
        ("I am enjoying every minute of this holiday.", "这个假期的每一分钟我都很快乐。"),
        ("I am overjoyed that my sister is home.", "姐姐回家了，我乐坏了。"),
    ),
    "sad": (
        ("I feel so unhappy since my friend moved away.", "朋友搬走以后，我一直很伤心。"),
        ("My heart is broken over that letter.", "那封信让我心都碎了。"),
        ("I have been feeling low all week.", "这一周我的情绪都很低落。"),
        ("Looking at these old pictures fills me with sorrow.", "看着这些老照片，我满心悲伤。"),
        ("I am miserable, and I just want to cry.", "我心里很苦，只想哭。"),
        ("I am still grieving for my grandfather.", "我还在为爷爷的去世而悲痛。"),
        ("Saying goodbye has left me very sad.", "这次告别让我非常难过。"),
        ("I feel gloomy and empty this evening.", "今晚我心里又忧伤又空落落的。"),
        ("It makes me so sad that the old school has closed.", "老学校关了，我真难过。"),
    ),
    "angry": (
        ("I am furious with the delivery company.", "我对那家快递公司火冒三丈。"),
        ("The way he talks to me makes my blood boil.", "他跟我说话的态度让我怒火中烧。"),
        ("I am really mad about this bill.", "这张账单真把我气坏了。"),
        ("I am losing my temper with these people.", "我要对这些人发火了。"),
        ("Their excuses make me so angry.", "他们的借口让我特别生气。"),
        ("I am outraged by that decision.", "那个决定让我非常愤怒。"),
        ("I am very annoyed with my landlord.", "房东让我十分恼火。"),
        (
            "Every time I think of that referee, I am full of rage.",
            "一想到那个裁判，我就一肚子火。",
        ),
        ("I am still angry about what she said.", "她说的那些话，我到现在还在生气。"),
    ),
    "afraid": (
        ("I am terrified of getting on that plane.", "要坐那趟飞机，我怕得要命。"),
        ("This dark road really scares me.", "这条漆黑的路真让我害怕。"),
        ("I am frightened of what the doctor will say.", "我很怕医生会说什么。"),
        ("I am shaking with fear up here.", "站在这么高的地方，我吓得直发抖。"),
        ("The thought of the operation fills me with dread.", "一想到手术，我就充满恐惧。"),
        ("I am too scared to open the door.", "我吓得不敢开门。"),
        ("Deep water makes me panic.", "一到深水里我就恐慌。"),
        ("I am afraid to stay in this house alone.", "我害怕一个人待在这房子里。"),
        ("This storm is frightening me.", "这场暴风雨让我心惊胆战。"),
    ),
    "disgusted": (
        ("The smell in this kitchen is revolting.", "这厨房里的味道真让人作呕。"),
        ("I find that dirty bathroom disgusting.", "那个脏厕所让我觉得恶心。"),
        ("This slimy food turns my stomach.", "这黏糊糊的东西让我反胃。"),
        ("I think those old socks are so gross.", "我觉得那些旧袜子太恶心了。"),
        ("I am repulsed by the state of this carpet.", "这地毯脏得让我十分嫌恶。"),
        ("The way he chews disgusts me.", "他嚼东西的样子让我厌恶。"),
        ("That greasy pan makes me want to throw up.", "那口油腻的锅让我想吐。"),
        ("I feel nothing but disgust for that filthy place.", "对那个肮脏的地方，我只有厌恶。"),
        ("The taste of this sour milk is sickening.", "这馊牛奶的味道真倒胃口。"),
    ),
    "surprised": (
        ("I am astonished that it is already noon.", "居然已经中午了，我真吃惊。"),
        ("That answer took me completely by surprise.", "那个回答完全出乎我的意料。"),
        ("I am amazed that they are brothers.", "他们竟然是兄弟，我太惊讶了。"),
        ("Well, I never expected to see snow in May.", "真没想到五月还会下雪。"),
        ("I am stunned at how different the town looks.", "小镇变化这么大，把我惊呆了。"),
        ("What a surprise, the two numbers are the same.", "真意外，这两个数字竟然一样。"),
        ("My jaw dropped when I heard his real age.", "听到他的真实年龄，我惊得合不拢嘴。"),
        ("I am so surprised that she speaks Greek.", "她会说希腊语，我非常惊讶。"),
        ("I did not see that coming at all.", "这事我真是万万没料到。"),
    ),
}

#: The feeling follows from the situation, and is not named.
IMPLIED: dict[str, tuple[Text, ...]] = {
    "happy": (
        (
            "Sunshine, good friends and nothing to do. Life is good.",
            "有阳光，有好友，无事一身轻。日子真好。",
        ),
        (
            "Our team won, just as we hoped, and we are still singing.",
            "我们队如愿赢了，大家还在唱歌呢。",
        ),
        (
            "I married my best friend today, and I keep smiling.",
            "今天我和最好的朋友结婚了，一直在笑。",
        ),
        ("The loan is paid off at last. Tonight we celebrate.", "贷款终于还清了，今晚我们要庆祝。"),
        ("My baby is asleep in my arms. I want nothing more.", "宝宝在我怀里睡着了，我别无所求。"),
    ),
    "sad": (
        ("My old dog died, and I still put out his bowl.", "我的老狗走了，我还是会摆上它的碗。"),
        ("She is gone for good, and the house is so empty.", "她再也不回来了，家里空荡荡的。"),
        ("I keep playing my late father's last message.", "我一遍遍地听父亲生前最后的留言。"),
        (
            "Nobody came to my birthday. I cried myself to sleep.",
            "没人来给我过生日，我哭着睡着了。",
        ),
        (
            "We closed the family shop forever. I will miss it.",
            "家里的店永远关门了，我会想念它的。",
        ),
    ),
    "angry": (
        ("He took the credit for my work again. How dare he.", "他又抢了我的功劳，他怎么敢这样。"),
        (
            "You charged me twice and hung up. Get me the manager.",
            "你们扣了两次钱还挂我电话，把经理叫来。",
        ),
        (
            "They scratched my car on purpose. They will pay for it.",
            "他们故意划了我的车，这事没完。",
        ),
        (
            "I told you three times to stay out of my room. Get out.",
            "说了三遍别进我房间，给我出去。",
        ),
        (
            "Drilling at midnight again. I am going up to shout at them.",
            "半夜又在钻墙，我要上去骂他们。",
        ),
    ),
    "afraid": (
        ("Someone is following me, and there is nowhere to hide.", "有人在跟着我，我没地方可躲。"),
        ("The ice is cracking under me. I dare not move.", "脚下的冰在裂，我一动也不敢动。"),
        (
            "The water is rising and I cannot swim. Please help.",
            "水在往上涨，我不会游泳，快来救我。",
        ),
        (
            "There are steps downstairs. I am hiding under the bed.",
            "楼下有脚步声，我正躲在床底下。",
        ),
        ("That huge dog is loose. Please keep it away from me.", "那条大狗没拴，求你别让它过来。"),
    ),
    "disgusted": (
        (
            "There is a hair in my soup. I cannot eat another bite.",
            "汤里有根头发，我一口也吃不下了。",
        ),
        ("The meat has gone green. I have to hold my nose.", "肉都发绿了，我只能捂着鼻子。"),
        ("He sneezed all over the salad. I will not touch it.", "他对着沙拉打喷嚏，我碰都不想碰。"),
        ("The sink is full of rotten food, and I am gagging.", "水池里全是烂掉的剩菜，我直干呕。"),
        ("This towel is sticky and it stinks. Take it away.", "这毛巾又黏又臭，快拿走。"),
    ),
    "surprised": (
        ("Wait, you two know each other? I had no idea.", "等等，你们俩认识？我一点都不知道。"),
        ("That was a statue? I was sure it was a real person.", "那是雕像？我一直以为是真人。"),
        (
            "There was a bank here yesterday, and now it is a bakery?",
            "昨天这儿还是银行，今天就成面包店了？",
        ),
        ("He has a twin? Ten years, and I never knew.", "他有个双胞胎兄弟？十年了我都不知道。"),
        (
            "This tiny box weighs twenty pounds? Who would have thought.",
            "这么小的盒子有二十磅？谁能想到呢。",
        ),
    ),
}

#: The adjectives that fill the places in `CONTRASTS`.
ADJECTIVES: dict[str, tuple[Text, ...]] = {
    "happy": (("delighted", "很开心"), ("very glad", "很高兴")),
    "sad": (("heartbroken", "很伤心"), ("very sad", "很难过")),
    "angry": (("furious", "很愤怒"), ("really angry", "很生气")),
    "afraid": (("terrified", "很恐惧"), ("frightened", "很害怕")),
    "disgusted": (("disgusted", "很厌恶"), ("revolted", "觉得恶心")),
    "surprised": (("astonished", "很吃惊"), ("very surprised", "很惊讶")),
}
#: The speaker's own feeling comes first in half of them, so that its place tells nothing.
CONTRASTS: tuple[Text, ...] = (
    ("My brother is {other} about the news, but I am {own}.", "哥哥听到消息{other}，我却{own}。"),
    ("Yesterday I was {other}. Today I am {own} instead.", "昨天我{other}，今天我却{own}。"),
    ("They all think I am {other}. In fact I am {own}.", "他们都以为我{other}，其实我{own}。"),
    (
        "The story left my friend {other}. As for me, I am {own}.",
        "朋友听完这件事{other}，至于我，我{own}。",
    ),
    (
        "I am {own} about the plan, while my mother is {other}.",
        "对这个计划我{own}，妈妈却{other}。",
    ),
    ("Now I am {own}, although at first I was {other}.", "我现在{own}，虽然一开始我{other}。"),
    ("I am {own}. It is my neighbor who is {other}.", "我{own}，倒是邻居{other}。"),
    ("The truth is that I am {own}. I only acted {other}.", "说实话我{own}，只是装作{other}。"),
)

#: Sentences that express no feeling. Each has one comma, which is where a pause goes.
SENTENCES: tuple[Text, ...] = (
    ("The train leaves at nine, from platform four.", "火车九点开，在四号站台。"),
    ("I read your note, and I will call later.", "留言我看了，晚点打给你。"),
    ("The meeting has moved, to the room upstairs.", "会议改了，在楼上开。"),
    ("When you get home, open the window.", "你到家以后，把窗户打开。"),
    ("The parcel is here, next to the door.", "包裹到了，就在门边。"),
    ("I took the bus, and then I walked.", "我先坐公交，然后走路。"),
    ("We have some rice, and a few eggs.", "家里有米，还有几个鸡蛋。"),
    ("After the bridge, the road turns left.", "过了那座桥，路往左拐。"),
    ("My neighbor came by, around seven.", "邻居来过，大概七点。"),
    ("The keys are inside, on the table.", "钥匙在屋里，放在桌上。"),
    ("If it rains, we will go by car.", "要是下雨，我们就开车去。"),
    ("I saw the manager, early this morning.", "我见了经理，在今天早上。"),
    ("The library is open, until eight.", "图书馆开着，八点关门。"),
    ("Before you leave, turn off the lamp.", "你走之前，把台灯关上。"),
    ("The results are in, all ten pages.", "结果出来了，一共十页。"),
    ("My cousin is coming, maybe on Monday.", "我表弟要来，可能是周一。"),
    ("I moved the chairs, into the hall.", "椅子我搬了，放在门厅。"),
    ("On the way back, I bought some bread.", "回来的路上，我买了面包。"),
    ("The class starts soon, in room twelve.", "快上课了，在十二号教室。"),
    ("They painted the wall, a kind of gray.", "他们刷了墙，是灰色的。"),
    ("Your coat is there, behind the sofa.", "你的外套在那儿，沙发后面。"),
    ("Once the water boils, add the noodles.", "水开了以后，把面放进去。"),
    ("I have the tickets, one for each of us.", "票在我这儿，一人一张。"),
    ("The office called, just before lunch.", "公司来过电话，在午饭前。"),
    ("We changed the date, to early June.", "日子改了，改到六月初。"),
    ("There is a new shop, down by the river.", "有家新店，开在河边。"),
    ("I sent the form, along with a photo.", "表格寄了，还附了照片。"),
    ("By the time I came, they had eaten.", "我到的时候，他们吃过了。"),
    ("The film is long, nearly three hours.", "电影很长，将近三小时。"),
    ("She left a message, about the garden.", "她留了言，说花园的事。"),
    ("I parked outside, under the big tree.", "车停在外面，大树底下。"),
    ("From next week, I work in the evening.", "从下周起，我晚上上班。"),
    ("The letter came today, in a brown envelope.", "信今天到了，是棕色信封。"),
    ("We are on the list, near the middle.", "名单上有我们，在中间。"),
    ("I checked the map, and it is two miles.", "我看了地图，有两英里。"),
    ("When the bell rings, we all go in.", "铃响的时候，大家都进去。"),
    ("He brought a ladder, and a box of nails.", "他带了梯子，还有一盒钉子。"),
    ("The market is on, every other Sunday.", "集市照常开，隔周日一次。"),
    ("I kept the receipt, in my wallet.", "收据我留着，在钱包里。"),
    ("Later this month, we are moving desks.", "这个月底，我们要换座位。"),
)

#: Each cue as an option.
CUES: dict[str, Text] = {
    "higher": ("higher pitch", "音调更高"),
    "lower": ("lower pitch", "音调更低"),
    "faster": ("faster", "语速更快"),
    "slower": ("slower", "语速更慢"),
    "louder": ("louder", "音量更大"),
    "quieter": ("quieter", "音量更小"),
    "pause": ("a long pause", "中间有长停顿"),
}
#: Each cue as a way to speak. `None` is the lack of a pause.
WAYS: dict[str | None, Text] = {
    "higher": ("at a higher pitch", "音调变高"),
    "lower": ("at a lower pitch", "音调变低"),
    "faster": ("faster", "语速变快"),
    "slower": ("more slowly", "语速变慢"),
    "louder": ("louder", "音量变大"),
    "quieter": ("more quietly", "音量变小"),
    "pause": ("with a long pause midway", "中间有长停顿"),
    None: ("with no long pause", "中间没有长停顿"),
}
AND: Text = (" and ", "并且")

TWICE: Text = (
    "You hear one sentence twice, with a beep in between. "
    "The first reading is the speaker's usual, plain way of speaking.",
    "你会听到同一句话的两遍，中间有一声提示音。第一遍是说话人平常的说话方式。",
)
ONE_CHANGE: tuple[Text, ...] = (
    ("How does the second reading differ from the first?", "第二遍和第一遍有什么不同？"),
    ("What has changed in the second reading?", "第二遍发生了什么变化？"),
    ("Compared with the first, what marks the second reading?", "和第一遍相比，第二遍有什么特点？"),
)
SEVERAL_CHANGES: tuple[Text, ...] = (
    (
        "In which two or three ways does the second reading differ from the first?",
        "第二遍和第一遍有哪两处或三处不同？",
    ),
    (
        "Two or three things have changed in the second reading. Which are they?",
        "第二遍有两处或三处变化，分别是什么？",
    ),
)

HABIT_OPENINGS: tuple[Text, ...] = (
    ("The speaker is an old friend, whose habits you know.", "说话人是你的老朋友，你了解其习惯。"),
    ("The speaker is a colleague with unusual habits.", "说话人是你的同事，说话习惯很特别。"),
    ("The speaker never names a feeling, but it shows.", "说话人从不直说心情，但能听出来。"),
    ("You have lived next to the speaker for years.", "你和说话人做了多年邻居。"),
)
HABITS: tuple[Text, ...] = (
    ("When they are {answer}, they speak {way}.", "这个人{answer}的时候，说话{way}。"),
    ("They speak {way} whenever they are {answer}.", "这个人说话{way}，就表示心里{answer}。"),
    ("If they speak {way}, it means they are {answer}.", "如果说话{way}，说明这个人感到{answer}。"),
)
FEELINGS: tuple[Text, ...] = (
    ("nervous", "紧张"),
    ("sad", "难过"),
    ("angry", "生气"),
    ("excited", "兴奋"),
    ("tired", "疲惫"),
    ("embarrassed", "尴尬"),
    ("proud", "自豪"),
    ("puzzled", "困惑"),
)
FEELING_QUESTIONS: tuple[Text, ...] = (
    (
        "Going by their habits, how does the speaker feel in the second reading?",
        "根据这些习惯，说话人说第二遍时是什么心情？",
    ),
    (
        "Given those habits, which feeling does the second reading show?",
        "按照上述习惯，第二遍流露出哪种情绪？",
    ),
)

PREFERENCE_OPENINGS: tuple[Text, ...] = (
    (
        "The speaker has told you how they like to be answered.",
        "说话人告诉过你希望得到怎样的回应。",
    ),
    ("The speaker once asked this of you.", "说话人曾经这样拜托过你。"),
    ("These are the speaker's notes for their assistant.", "以下是说话人写给助手的备注。"),
)
PREFERENCES: tuple[Text, ...] = (
    ('"When I speak {way}, be {answer}."', "“我说话{way}的时候，请用{answer}的语气。”"),
    (
        '"I want you to sound {answer} if I speak {way}."',
        "“如果我说话{way}，希望你的语气{answer}。”",
    ),
    ('"If I speak {way}, keep your reply {answer}."', "“要是我说话{way}，回答就要{answer}。”"),
)
STYLES: tuple[Text, ...] = (
    ("calm and soothing", "平静舒缓"),
    ("bright and lively", "明快活泼"),
    ("brief and factual", "简洁客观"),
    ("warm and sympathetic", "温暖体贴"),
    ("playful and teasing", "俏皮逗趣"),
    ("firm and confident", "坚定自信"),
    ("formal and polite", "正式礼貌"),
    ("curious and questioning", "充满好奇"),
)
STYLE_QUESTIONS: tuple[Text, ...] = (
    (
        "Going by their wishes, in which style should you answer the second reading?",
        "按照说话人的要求，你应该用哪种语气回应第二遍？",
    ),
    (
        "Which style of reply does the speaker want after the second reading?",
        "说完第二遍后，说话人想要哪种语气的回应？",
    ),
)
