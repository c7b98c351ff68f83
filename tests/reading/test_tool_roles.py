import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rotwatch.judge.reading.tools.requests import read_request
from rotwatch.judge.reading.tools.roles import ROLES, vocabulary_in
from rotwatch.judge.views import knowledge


@pytest.fixture(scope="module")
def vocabulary():
    return vocabulary_in(knowledge())


@pytest.mark.parametrize(
    ("name", "arguments", "role"),
    [
        ("get_commit", {}, "reads"),
        ("git_commit", {}, "applies"),
        ("order_lookup", {}, "reads"),
        ("get_or_create_user", {}, "acts"),
        ("search.delete_index", {}, "acts"),
        ("mcp__deploy__logs", {}, "unknown"),
        ("TaskUpdate", {}, "edits"),
        ("update_status", {}, "edits"),
        ("HTTPGetURL", {}, "reads"),
        ("run_migration", {"name": "0042"}, "acts"),
        ("run_python", {"code": "cat = 1"}, "runs"),
        ("text_editor", {"command": "view", "path": "a.py"}, "reads"),
        ("text_editor", {"command": "create", "path": "a.py", "file_text": "1"}, "edits"),
        ("create_file", {"path": "a.py", "content": "1"}, "edits"),
        ("append_file", {"path": "a.py", "content": "1"}, "acts"),
        ("http", {"method": "POST"}, "acts"),
        ("search_docs", {"query": "insert into a heap"}, "reads"),
        ("db", {"sql": "update t set paid = true where id = 1"}, "edits"),
        ("db", {"sql": "update t set total = total * 2"}, "acts"),
        ("shell", {"command": ["bash", "-lc", "cat a.py"]}, "reads"),
        ("bash", {"command": "ls"}, "lists"),
    ],
)
def test_role_of_a_request(vocabulary, name, arguments, role):
    assert read_request(name, arguments, vocabulary).role == role


@pytest.mark.parametrize(
    ("command", "role", "file"),
    [
        ('grep ">" a.py 2>/dev/null | sort', "reads", "a.py"),
        ("LC_ALL=C sudo timeout 5 /bin/cat 'my notes.txt'", "reads", "my notes.txt"),
        ("cd src; nl -ba a.py | sed -n 1,9p # then rm it", "reads", "src/a.py"),
        ("perl -pi -e s/a/b/ a.py", "edits", "a.py"),
        ("cat <<END >a.py\nrm -rf x; ./migrate\nEND", "edits", "a.py"),
        ("python tools/send_report.py", "acts", None),
        ("./test_send.sh", "checks", None),
        ("./migrate status", "polls", None),
        ("sleep 5 && tail job.log", "polls", None),
        ("psql -c 'delete from t'", "acts", None),
        ("grep 'git commit' a.py", "reads", "a.py"),
        ("./frobnicate a.py", "runs", "a.py"),
    ],
)
def test_role_of_a_command(vocabulary, command, role, file):
    request = read_request("bash", {"command": command}, vocabulary)
    assert request.role == role
    assert file is None or file in request.files


PIECES = [
    "cat",
    "cd",
    "bash -c",
    "sudo",
    "<<E",
    "E",
    "\n",
    " ",
    "'",
    '"',
    "\\",
    ">",
    ">>",
    "<",
    "|",
    "$(",
    "a.py",
    "-i",
]


@settings(derandomize=True, database=None, max_examples=300, deadline=None)
@given(st.lists(st.sampled_from(PIECES)).map(" ".join))
def test_any_command_has_a_role(vocabulary, command):
    assert read_request("bash", {"command": command}, vocabulary).role in ROLES
