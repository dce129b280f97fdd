"""Texts of the memory task: the facts to remember, their questions and filler turns."""

from typing import NamedTuple

from avdialog.benchmarks.multi.suite.texts import Text


class FactValue(NamedTuple):
    """One value of a fact, and the spellings that count as recalling it."""

    name: Text
    spellings: list[str]


class Fact(NamedTuple):
    """A statement with a place for a value, and the question that asks for it later."""

    statement: Text
    question: Text
    values: tuple[FactValue, ...]


def _values(*written: str) -> tuple[FactValue, ...]:
    """Parse values, each written as its English word, its Chinese word and any other spellings."""
    words = [each.split() for each in written]
    return tuple(FactValue((names[0], names[1]), names) for names in words)


# whisper-base hears each English value rightly from each of espeak-ng's speakers.
FACTS = (
    Fact(
        ("My favorite animal is the {}.", "我最喜欢的动物是{}。"),
        ("Which animal did I say I like most?", "你还记得我说过最爱哪种动物吗？"),
        _values(
            "tiger 老虎 tigers",
            "elephant 大象 elephants",
            "monkey 猴子 monkeys",
            "dolphin 海豚 dolphins",
            "penguin 企鹅 penguins 企鵝",
            "kangaroo 袋鼠 kangaroos",
        ),
    ),
    Fact(
        ("The fruit I like best is {}.", "我最爱吃的水果是{}。"),
        ("Do you remember my favorite fruit? Which is it?", "你还记得我喜欢哪种水果吗？"),
        _values(
            "banana 香蕉 bananas",
            "strawberry 草莓 strawberries",
            "pineapple 菠萝 pineapples 菠蘿 凤梨 鳳梨",
            "watermelon 西瓜 watermelons",
            "mango 芒果 mangoes mangos",
            "cherry 樱桃 cherries 櫻桃",
        ),
    ),
    Fact(
        ("My sister lives in {}.", "我姐姐住在{}。"),
        ("Which city did I say is home to my sister?", "我之前说姐姐在哪个城市生活？"),
        _values(
            "Tokyo 东京 東京",
            "Chicago 芝加哥",
            "Berlin 柏林",
            "Moscow 莫斯科",
            "Boston 波士顿 波士頓",
            "Toronto 多伦多 多倫多",
        ),
    ),
    Fact(
        ("I am learning to play the {}.", "我最近在学{}。"),
        ("Which instrument did I tell you about?", "我跟你提过的是哪种乐器？"),
        _values(
            "piano 钢琴 pianos 鋼琴",
            "violin 小提琴 violins",
            "guitar 吉他 guitars",
            "trumpet 小号 trumpets 小號",
            "saxophone 萨克斯 saxophones sax 薩克斯",
            "harmonica 口琴 harmonicas",
        ),
    ),
    Fact(
        ("My brother works as a {}.", "我哥哥是一名{}。"),
        ("What job did I say my brother has?", "我之前说哥哥是做什么工作的？"),
        _values(
            "pilot 飞行员 pilots 飛行員",
            "lawyer 律师 lawyers attorney 律師",
            "farmer 农民 farmers 農民",
            "photographer 摄影师 photographers 攝影師",
            "carpenter 木匠 carpenters 木工",
            "journalist 记者 journalists reporter 記者",
        ),
    ),
    Fact(
        ("The sport I play on weekends is {}.", "我周末常做的运动是打{}。"),
        ("Which sport did I mention earlier?", "我先前提到的是哪项运动？"),
        _values(
            "tennis 网球 網球",
            "basketball 篮球 籃球",
            "volleyball 排球",
            "golf 高尔夫 golfing 高爾夫",
            "baseball 棒球",
            "rugby 橄榄球 橄欖球",
        ),
    ),
)

#: Each stands alone, and none is near the subject of any fact.
FILLERS: tuple[Text, ...] = (
    ("How can I get a stain out of a white shirt?", "白衬衫上的污渍怎么去掉？"),
    ("Why is the sky red in the evening?", "傍晚的天空为什么是红色的？"),
    ("How many minutes are there in three hours?", "三个小时是多少分钟？"),
    ("My phone battery runs down so quickly.", "我的手机电池掉电特别快。"),
    ("What is a good way to keep my desk tidy?", "怎样才能让书桌保持整洁？"),
    ("It has been raining here since Tuesday.", "这边从周二起就一直在下雨。"),
    ("How often should I change my toothbrush?", "牙刷应该多久换一次？"),
    ("The door of my bedroom has started to squeak.", "我卧室的门开始吱吱响了。"),
    ("What makes a password strong?", "什么样的密码才算安全？"),
    ("Why does the moon change its shape?", "月亮的形状为什么会变？"),
    ("I keep leaving my umbrella behind.", "我总是把雨伞落在外面。"),
    ("What is the best way to clean a mirror?", "镜子怎么擦最干净？"),
    ("Is it better to fold sweaters or hang them?", "毛衣是叠起来好，还是挂起来好？"),
    ("What is half of ninety?", "九十的一半是多少？"),
    ("The light in my hallway keeps flickering.", "我家走廊的灯老是闪。"),
    ("Why does ice float on water?", "冰为什么会浮在水上？"),
    ("I have two hundred unread emails.", "我有两百封邮件还没看。"),
    ("How do I dry wet shoes overnight?", "湿鞋子怎么才能一晚上弄干？"),
)

PROFILE: dict[str, Text] = {
    "scenario": ("Makes small talk about everyday things.", "随口聊些日常琐事。"),
    "goal": ("Find out whether the listener remembers.", "看看对方是否记得自己说过的话。"),
    "character": ("Calm, and quick to change the subject.", "平和，话题换得快。"),
}
