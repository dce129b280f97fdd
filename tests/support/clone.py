"""A folder shaped like a clone of the official repository, with sentences of our own."""

DEFINITIONS = '''
import os
raise SystemExit("this file was run")
HERE = os.getcwd()
kinds = ['dog', 'cat']
form = "answer={'a_1': '[...]'}"
boxes = f"""Kinds: {kinds}. Form: {form}"""
havib_constants = {
    'AVL': {'prompt_avl': boxes, 'avl_cls_list': kinds},
    'ASQA': {'options_yes_no': ['yes', 'no']},
    'AMIC': {'prompt_amic': 'Count.'}, 'VMIC': {'prompt_vmic': 'Count.'},
    'AVM': {'prompt_avm': 'Decide.'}, 'AVH': {'prompt_avh': 'Decide.'},
    'VAH': {'prompt_vah': 'Decide.'}, 'AVLG': {'prompt_avlg': 'Track.'},
    'VAR': {'prompt_var': 'List.'}, 'AVR': {'prompt_avr': 'List.'},
    'AVSQA': {'prompt_avsqa': 'Mark.'},
}
'''
UTILS = """
def show(options, opt_or_cls):
    options = f'Your {opt_or_cls}: {options}'
"""
RUN = """
def build(content):
    return [
        {"role": "system", "content": [{"type": "text", "text": "Be brief."}]},
        {"role": "user", "content": content},
    ]
"""


def write_clone(root, definitions=DEFINITIONS):
    (root / "scripts").mkdir(parents=True)
    (root / "scripts" / "definitions.py").write_text(definitions)
    (root / "scripts" / "utils.py").write_text(UTILS)
    (root / "run.py").write_text(RUN)
    return root
