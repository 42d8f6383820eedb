"""Recognising secrets by their look, in text where nothing marks them as secrets."""

import re

from core.secrets import MASK

_NAME = (
    r"[\w-]{0,40}(?:token|key(?!word)|secret|passw|passphrase|pass(?![a-z])|[_-]pwd"
    r"|credential|auth(?!ors?\b)|cookie)[\w-]{0,40}"
)
_LOGIN = r"://[^/\s:@]*:(?=[^\s@]*@)|://(?=[^/\s:@]*@)"  # ://name:VALUE@host
_LONG_WORD = r"(?=(?=[\w-]*\d)(?=[\w-]*[a-z])[\w-]{24})(?<![\w-])"
_NAMED = re.compile(
    rf"""(?ix) (
        (?<![\w-]) -{_NAME} [=\ ] ['"]? (?![\w-]+:\ )  # --api-key VALUE
      | (?<![\w-]) {_NAME} (?:=|\\?["']?:\ ?) \\?["']? (?:(?:bearer|basic|token)\ )?  # KEY=VALUE
      | \bbearer\ +
      | (?<!\S) (?:-u\ ?|--user[=\ ]) ['"]? [^\s:'"]+: (?!//|\d+(?!\S))  # -u name:VALUE
      # After -p, a port, a path or a package is no password.
      | (?<!\S) (?<!mkdir\ ) (?<!npx\ ) (?-i:-p) (?:\ ['"]?|(?=[a-z]+\d))
        (?![-/~.@$]|[\d.:]+(?:/tcp|/udp)?(?!\S))
    ) (?!\$\{{) (?: (?<=['"]) [^'"$`\n]+ (?=['"]) | [^\s'"&;|`]+ )"""
)
_UNNAMED = re.compile(rf"""(?i)({_LOGIN}|[?&][\w-]+=|{_LONG_WORD})(?!\$\{{)[^\s'"&@/]+""")
# Stricter, since what it finds is not stored: "Turkey: Ankara" and a link must stay whole.
_IN_PROSE = re.compile(
    rf"""(?ix) (
        (?<![a-z]) (?:password|passwd|passphrase|token|secret|api[\ _-]?key|(?<=_)(?:key|pass|pwd))
        [*"']* \ ?[:=] [*\ ]* (?:bearer\ )?
    ) (?: "[^"\n]+" | `[^`\n]+` | [^\s*]\S* )
    | ( {_LOGIN} | [?&]key= | (?<![/=.#]) {_LONG_WORD} ) [^\s'"`&@/]+"""
)
# The keys of providers and platforms that say what they are.
_KEY = re.compile(
    r"(?<![\w/-])(?:sk-|xox[abp]-|xapp-|gsk_|AIza|ghp_|github_pat_)(?=[\w-]*\d)[\w-]{20}", re.ASCII
)


def holds_key(text: str) -> bool:
    """Tell whether a text has a word that begins as a well-known service's keys do."""
    return bool(_KEY.search(text))


def without_secrets(command: str) -> str:
    """Mask what looks like a secret in a command or an address."""
    return _UNNAMED.sub(rf"\1{MASK}", _NAMED.sub(rf"\1{MASK}", command))


def prose_without_secrets(text: str) -> str:
    """Mask what looks like a secret in a persona or a note."""
    return _IN_PROSE.sub(rf"\1\2{MASK}", text)


def holds_secret(command: str) -> bool:
    """Tell whether a command has what can hardly be anything but a secret."""
    return prose_without_secrets(_NAMED.sub(rf"\1{MASK}", command)) != command


def has_long_word(address: str) -> bool:
    """Tell whether an address has the kind of word in which services put a key."""
    return bool(re.search(f"(?i){_LONG_WORD}", address.partition("//")[2].partition("/")[2]))
