"""The words of the three tasks that are answered from the voice."""

from avdialog.benchmarks.multi.suite.texts import Text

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
