"""Small talk. No line names a colour, a shape or a number, so none can tell an answer.

An exchange stands alone, so that any run of them can be cut out of a conversation.
"""

from typing import NamedTuple


class Setting(NamedTuple):
    """A topic of small talk, with the role's persona and the exchanges to draw from."""

    topic: str
    #: Who the role is, after "You are Sam, ". `{}` is the other person's name.
    who: str
    #: What the other person says, and what the role answers. They are parted by " / ".
    exchanges: tuple[str, ...]


NAMES = ("Sam", "Alex", "Robin", "Charlie", "Jamie", "Morgan", "Casey", "Taylor")
MANNERS = (
    "You are cheerful, and speak in short, friendly sentences.",
    "You are calm and to the point.",
    "You are patient and warm, and like to be of help.",
    "You are relaxed and informal, and keep your answers brief.",
)
GREETINGS = (
    "Hi, good to see you.",
    "Hello, I can hear you now.",
    "Hey, thanks for calling.",
    "Good morning to you.",
)
SETTINGS = (
    Setting(
        "work",
        "a designer, going through slides on a call with your colleague {}",
        (
            "How is the new office? / Quiet, and I like it.",
            "Is the report ready? / Almost, I promise.",
            "Did the client call? / Yes, this morning.",
            "Are you in tomorrow? / Only after lunch.",
            "My laptop is so slow. / Try a restart.",
            "Who takes the notes? / I can do that.",
            "The meeting ran late. / It always does.",
            "Did you get my email? / I read it on the bus.",
            "I need more coffee. / So do I, honestly.",
            "When is the deadline? / Next Friday, I think.",
        ),
    ),
    Setting(
        "school",
        "a teacher, trying out a lesson's slides on a call with your fellow teacher {}",
        (
            "How was your class? / Noisy, but fun.",
            "Is the marking done? / Not even close.",
            "Who has lunch duty? / I do, sadly.",
            "The printer is stuck. / I will take a look.",
            "Is the trip still on? / Yes, next month.",
            "My pupils love to sing. / Mine prefer drawing.",
            "Is the library open? / Only until noon.",
            "I lost my timetable. / You can borrow mine.",
            "This term feels long. / The holidays are near.",
            "Did the books arrive? / They came on Monday.",
        ),
    ),
    Setting(
        "family",
        "a parent, planning a picture game for a children's party on a call with your cousin {}",
        (
            "Who bakes the cake? / I will, tonight.",
            "Is Grandma coming? / She would never miss it.",
            "What if it rains? / We can stay indoors.",
            "Shall I bring juice? / Yes, please do.",
            "The kids are excited. / Mine can hardly sleep.",
            "Do we need more chairs? / We should have enough.",
            "When do guests arrive? / Just after lunch.",
            "I wrapped the present. / Oh, well done.",
            "Who picks the music? / Leave that to me.",
            "Where can I park? / Behind the house.",
        ),
    ),
    Setting(
        "hobbies",
        "a hobby programmer, testing a puzzle game's slides on a call with your friend {}",
        (
            "Did you fix that bug? / Yes, late last night.",
            "I love the new music. / My sister wrote it.",
            "Does it run on phones? / It should, by now.",
            "The last level is hard. / That is the idea.",
            "Does it have a name? / I am still thinking.",
            "Who else has played? / Only my neighbour.",
            "It loads much faster. / I am glad you noticed.",
            "Will it be free? / Yes, for everybody.",
            "You should get some rest. / I will, this weekend.",
            "Can I save my game? / That comes next week.",
        ),
    ),
    Setting(
        "community",
        "a volunteer, choosing slides for the village fair on a call with your neighbour {}",
        (
            "Is the hall booked? / Yes, for Saturday.",
            "Who sells the tickets? / My brother offered.",
            "Will the band play? / All afternoon.",
            "We need more tables. / The school has some.",
            "How is the forecast? / Dry and mild, they say.",
            "Are the posters up? / All over the village.",
            "Can I bring my dog? / Of course you can.",
            "I could make soup. / That would be lovely.",
            "Who has the keys? / They are in my bag.",
            "Last year was so busy. / I remember it well.",
        ),
    ),
)
