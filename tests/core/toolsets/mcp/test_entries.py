import pytest

from core.errors import UserError
from core.settings import Settings
from core.toolsets.mcp import document, entries

PLAIN = '{"mcpServers": {"a": {"command": "npx", "args": ["-y", "http://x//y,]"]}}}'


def load(tmp_path, text, settings=None):
    (path := tmp_path / "mcp.json").write_bytes(text if isinstance(text, bytes) else text.encode())
    return entries.load(path, settings or Settings({}))


@pytest.mark.parametrize(
    "text",
    [
        PLAIN.encode("utf-8-sig"),
        PLAIN.encode("utf-16"),
        f"```json\n{PLAIN}\n```",
        PLAIN.replace("mcpServers", "servers").replace('"command"', '"type": "stdio", "Command"'),
        '// mine\r\n{"mcpServers": {/* "b": 1, */ "a": {"command": "npx -y http://x//y,]",},},}',
        '{"mcp": {"servers": {"a": {"command": ["npx", "-y", "http://x//y,]"], "env": null}}}}',
        PLAIN.replace("npx", "${RUNNER:-npx}").replace('"args"', '"autoApprove": ["x"], "args"'),
        PLAIN.replace('{"a"', '{"off": {"disabled": true, "url": "${UNSET}"}, "a"'),
    ],
)
def test_every_usual_way_to_write_it_reads_the_same(tmp_path, text):
    found, problems = load(tmp_path, text)
    assert not problems
    assert found == {
        "a": entries.Entry(name="a", type="stdio", command="npx", args=("-y", "http://x//y,]"))
    }


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ('"npx"', "must be an object"),
        ('{"url": "${HOST}/mcp"}', "${HOST} is not set"),
        ('{"url": "example.com"}', "http://"),
        ('{"url": "http://x", "type": "ws"}', "\"type\": should be 'stdio', 'http' or 'sse'"),
        ('{"url": "http://x", "type": "stdio"}', 'needs a "command"'),
        ('{"url": "http://x", "headers": {"A": "b\\nc"}}', "one line"),
        ('{"command": "x", "args": "-y z"}', '"args" a list'),
        ('{"command": "x", "tool_policies": {"t": "maybe"}}', '"tool_policies.t": should be'),
        ('{"command": "x", "roots": ["notes"]}', "full path"),
        ('{"comand": "x"}', "Did you mean command?"),
    ],
)
def test_a_bad_entry_is_skipped_with_its_line_and_cause(tmp_path, entry, cause):
    text = f'{{"servers": {{\n"good": {{"url": "http://x/sse"}},\n"bad": {entry}}}}}'
    found, problems = load(tmp_path, text)
    assert [(name, entry.type) for name, entry in found.items()] == [("good", "sse")]
    assert str(problems[0]).startswith("mcp.json:3: Server bad: ")
    assert cause in str(problems[0])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[]", "mcpServers"),
        ('{"a": {"command": "x"}}', "mcpServers"),
        ("{\n“mcpServers”: {}}", "Line 2, column 1: Use straight"),
        ('{"servers": {"a": {}, "a": {}}}', "twice"),
        ("[" * 100_000, "nested"),
    ],
    ids=lambda value: value[:20],
)
def test_a_broken_file_is_refused_with_the_cause(tmp_path, text, cause):
    with pytest.raises(UserError, match=cause):
        load(tmp_path, text)


def test_secrets_are_masked_and_folders_are_not(tmp_path):
    settings = Settings({"DB": "postgres://u:p@db/x", "NOTES": "/srv/notes", "TZ": "Asia/Tokyo"})
    text = """{"servers": {
      "a": {"command": "x", "args": ["${env:DB}", "${NOTES}", "${TZ}"],
            "env": {"API_KEY": "literal-1"}},
      "b": {"url": "http://x", "headers": {"Authorization": "Bearer literal-2"}}}}"""
    load(tmp_path, text, settings)
    masked = settings.secrets.mask("postgres://u:p@db/x /srv/notes literal-1 literal-2 Asia/Tokyo")
    assert masked == "[secret] /srv/notes [secret] [secret] Asia/Tokyo"


@pytest.mark.parametrize(
    "text",
    [
        "// note",
        '// note\n{"mcpServers": {}}',
        '{"x": {"servers": {}}, "servers": { // note\n "a": {"url": "http://x"}, }}',
    ],
)
def test_adding_keeps_comments_and_other_servers(tmp_path, text):
    (path := tmp_path / "mcp.json").write_text(text)
    document.add(path, {"new": {"command": "x"}})
    assert "// note" in path.read_text()
    assert document.servers_in(path.read_text()) == document.servers_in(text) | {
        "new": {"command": "x"}
    }
    assert path.stat().st_mode & 0o777 == 0o600
