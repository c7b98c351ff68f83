"""Markdown and JSON are drawn, lose no text, keep their marks, and can't run, load or link to anything."""

import json
import random
import re

import pytest

from report.made_runs import FIRST_NIGHT, commit
from report.pages import written
from rotwatch.cli import main
from rotwatch.gate.verdict import Verdict
from rotwatch.resources import resource
from rotwatch.trace.message import Message, to_json
from synthetic_runs import run, tables_of

ELSEWHERE = "http://127.0.0.1:9/"
HOSTILE = [
    f"[click]({ELSEWHERE}link)",
    "[run](javascript:document.title='ran')",
    f"![picture]({ELSEWHERE}picture.png)",
    f"[reference][1]\n\n[1]: {ELSEWHERE}reference",
    f"<{ELSEWHERE}autolink>",
    f"<img src={ELSEWHERE}tag onerror=\"document.title='ran'\">",
    f"**<iframe src={ELSEWHERE}frame></iframe>**",
    f"<style>@import url({ELSEWHERE}sheet); body {{ display: none }}</style>",
    f"| a | b |\n|--|--|\n| <svg onload=\"document.title='ran'\"> | <a href={ELSEWHERE}cell>c</a> |",
    "```\" onmouseover=\"document.title='ran'\n</pre><script>document.title='ran'</script>\n```",
    f"# <meta http-equiv=refresh content='0;url={ELSEWHERE}'>",
    f"- <form action={ELSEWHERE}><input autofocus onfocus=\"document.title='ran'\">",
]
PROSE = """## Plan

1. Keep **order 7731** open
2. Call `refund()`

| item | price |
|---|---|
| teapot | 31.50 |

```python
total = price * 2  # **not bold**
```"""
RECORD = r'{"id": 12345678901234567890, "price": 31.50, "note": "say \"hi\"\nto Zo\u00eb", "path": "C:\\tea", "id": 2}'
CODE = [
    "rm *tmp* *log*; y = (p+t)*rate*(1+t) + (a-b)**2 + (c-d)**(0.5); f(*args, **kwargs); table()[i](x)",
    "# rate = 0.5\n\n# Load it\nload()\n> 100 is too many\n- timeout = 30\n+ timeout = 60\n* starred",
]
DRAWING_TAGS = {*re.findall(r"\w+", "DIV P PRE SPAN B I CODE SMALL MARK HR BLOCKQUOTE TABLE TR TH TD DL DT DD BDI")}
PIECES = [
    *("**", "*", "`", "```", "\n", "\n\n", "\r\n", "# ", "- ", "1. ", "> ", "|", "|--|--|\n", "---", "[", "](", ")"),
    *(" ", "  ", "tea", "pot", "42", "🫖", "شاي", "\\", '"', "<b>", "_", "~~~"),
]


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    def chat(name, text):
        request = to_json([{"id": "1", "name": "note", "args": {"text": text, "nested": {"text": text}}}])
        prompt = [Message("user", text), Message("assistant", "", tool_calls=request)]
        prompt += [Message("tool", text, tool_call_id="1"), Message("user", json.dumps({text: [text]}))]
        header = {"started_at": FIRST_NIGHT, "answer": text, "task": text}
        return tables_of(name, *run([prompt], header=header, reply=Message("assistant", text)))

    path = tmp_path_factory.mktemp("rendering")
    texts = {"hostile": "## Notes\n" + "\n\n".join(HOSTILE), "prose": PROSE, "record": RECORD}
    texts |= {"code": "\n".join(CODE), "turned": "file \u202egnp.exe\n| a | b |\n|--|--|\n| `x || y` | z |"}
    commit(path, [chat(name, text) for name, text in texts.items()])
    return written(path, Verdict(None, ()))


def test_hostile_markdown_stays_words(tab, page):
    for address in ("#run?id=hostile", "#call?id=hostile&call=1&find=onerror"):
        tab.open(page, address)
        tab.press("e")
        tab.settle()
        drawn = tab.run("""const nodes = [...document.querySelectorAll('.text *, .quoted *')];
            return [nodes.map((node) => node.tagName), nodes.flatMap((node) => node.getAttributeNames())]""")
        assert {"TABLE", "B"} <= set(drawn[0]) <= DRAWING_TAGS
        assert set(drawn[1]) <= {"class", "dir", "style", "title"}
        assert tab.run("return [...document.links].filter((link) => link.getAttribute('href')[0] !== '#').length") == 0
        assert tab.run("return document.title") != "ran"
    [reply] = tab.texts(".reply .text")
    assert re.findall(rf"{ELSEWHERE}\w*", reply) == re.findall(rf"{ELSEWHERE}\w*", " ".join(HOSTILE))


def test_markdown_is_drawn_and_the_passage_stays_marked_in_the_raw_text(tab, page):
    tab.open(page, "#call?id=prose&call=1&find=7731** open")
    drawn = [tab.texts(f".reply {part}") for part in (".heading", "b", "code", "td", ".code pre", "mark")]
    assert drawn == [
        *(["Plan"], ["order 7731"], ["refund()"], ["teapot", "31.50"]),
        *(["total = price * 2 # **not bold**"], ["7731", "open"]),
    ]
    tab.click(".reply button.raw")
    assert tab.run("return document.querySelector('.reply .text').textContent") == PROSE
    assert tab.texts(".reply mark") == ["7731** open"]


def test_no_sign_that_may_be_code_is_hidden(tab, page):
    def drawn(run, place):
        tab.open(page, f"#call?id={run}&call=1")
        tab.press("e")
        return "".join(tab.texts(f"{place} .text")[0].split())

    assert drawn("code", ".reply") == "".join("".join(CODE).split())
    # A tool's result is only guessed to be Markdown.
    assert drawn("prose", ".from-tool").startswith("##Plan1.Keep**order7731**open2.Call`refund()`")
    assert drawn("turned", ".reply") == r"file\u202egnp.exeabx||yz"


def test_json_is_laid_out_with_its_own_digits_and_repeated_keys(tab, page):
    tab.open(page, "#call?id=record&call=1")
    lines = tab.run("return document.querySelector('.reply .json').textContent").splitlines()
    assert lines == [
        *("{", '  "id": 12345678901234567890,', '  "price": 31.50,', r'  "note": "say \"hi\"', 'to Zoë",'),
        *(r'  "path": "C:\tea",', '  "id": 2', "}"),
    ]


@pytest.mark.parametrize(
    ("run_id", "text"),
    [
        *(("record", text) for text in ['say "hi"', r"say \"hi\"", "to ZOË", r"Zo\u00eb", r"C:\tea", '"hi" to']),
        *(("prose", text) for text in ["Keep order 7731 open", "open 2. Call refund()", "**order"]),
    ],
)
def test_both_searches_find_text_as_it_is_drawn_or_spelt(tab, page, capsys, run_id, text):
    assert main(["show", run_id, "--find", text, "--store", str(page.parent)]) == 0
    [count] = re.findall(r"is in (\d+) messages", capsys.readouterr().out)
    tab.open(page, f"#run?id={run_id}")
    tab.type("#search", text)
    assert tab.texts("[role=status] h2") == [f"It stands in {count} messages."]


def test_copy_gives_the_raw_text(reader, page):
    reader.page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    shown = reader.open(page, "#call?id=prose&call=1")
    command = f"rotwatch show prose --call 1 --store {page.parent}"
    for button, expected in [(".reply [aria-label^=Copy]", PROSE), (".call-header [aria-label^=Copy]", command)]:
        shown.click(button)
        shown.wait_for_selector(f"{button}:text('Copied')")
        assert expected in shown.evaluate("navigator.clipboard.readText()")


def test_any_text_keeps_its_words_and_its_mark_when_drawn(reader):
    def words(text):
        return re.sub(r"[^\w🫖]", "", text)

    chance, cases = random.Random(26), []
    for _ in range(1500):
        text = "".join(chance.choices(PIECES, k=chance.randint(1, 40)))
        cases.append((text, *sorted(chance.choices(range(len(text) + 1), k=2))))
    for _ in range(300):
        parts = ["".join(chance.choices(["tea", "42", "🫖", " ", ",", "{", ":", "]"], k=4)) for _ in range(4)]
        text = json.dumps({parts[0]: [parts[1:], {}, 1.5], "k": {parts[1]: None}}, ensure_ascii=False)
        cases.append((text, *sorted(chance.choices(range(len(text) + 1), k=2))))
    folder = resource("dashboards") / "scripts"
    code = "".join((folder / f"{name}.js").read_text() for name in ("dom", "text", "markdown", "json", "messages"))
    draw = """cases.map(([text, start, end]) => {
        const node = formatted(markedPiece([0, text], [{ start, end, tone: 'sought' }])(), true);
        return [node.textContent, [...node.querySelectorAll('mark')].map((mark) => mark.textContent).join('')];
    })"""
    drawings = reader.page.evaluate(f"(cases) => {{ {code}; return {draw} }}", cases)
    for (text, start, end), drawn in zip(cases, drawings, strict=True):
        assert list(map(words, drawn)) == [words(text), words(text[start:end])], (text, start, end)
