"""A user's own dataset script, with terms that a test chooses."""

import avdialog

SCRIPT = """
from avdialog import AviBuilder, Source
from support.levels import row, wav


class Mine(AviBuilder):
    def origin(self):
        return Source(name="mine", description="Mine", **{terms!r})

    def subsets(self):
        return dict.fromkeys({folders!r}, 2)

    def rows(self, folder):
        for label in ("zebra", "okapi"):
            name = f"{{label}}.wav"
            yield {{**row(label, label[0], audio_list=[name]), "files": {{name: wav()}}}}
"""
SHAREABLE = {"licence": "cc-by-4.0", "redistributable": True}


def own_dataset(out, terms=SHAREABLE, folders=("ASQA",)):
    script = out.with_suffix(".py")
    script.write_text(SCRIPT.format(terms=terms, folders=folders))
    avdialog.build(script, out)
    return out
