"""What the reader knows about programs. A program that is not named here always asks."""

from dataclasses import dataclass


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Whatever their arguments, these only read.
READERS = _names("""
    : arch b2sum base32 base64 basename cal cat cd cksum cmp column comm cut df diff dirname du echo
    egrep expand expr factor false fgrep fmt fold free grep groups head hexdump id join jq ls md5sum
    nl nproc numfmt od paste pgrep printenv ps pwd readlink realpath rev seq sha1sum sha224sum
    sha256sum sha384sum sha512sum sleep stat strings tac tail tr true type uname unexpand uptime wc
    whereis which whoami zcat bzcat xzcat
""")

# Whatever their arguments, these run no other program.
CHANGERS = _names("""
    bunzip2 bzip2 chmod cp dig dos2unix gunzip gzip host ln mkdir mktemp mv nslookup pdftotext ping
    rm rmdir tee touch truncate unix2dos unxz unzip xz zstd
""")

# Named only so that the card can say why no rule is offered.
RUNNERS = _names("""
    . ash awk bash builtin bun busybox chroot command dash deno doas env eval exec fish flock gawk
    ionice java ksh lua make mawk nice node nohup npm npx perl php pip pipx pytest python ruby
    setsid sh source ssh stdbuf strace su sudo time timeout uv uvx watch xargs zsh
""")


@dataclass(frozen=True)
class Options:
    """The options that take a program beyond reading. `-x` also matches inside `-axb`, and
    `--name` matches its abbreviations."""

    writes: str = ""
    runs: str = ""
    reads: bool = True  # Without those options, it only reads.
    operands: int | None = None  # The most that it only reads. A further one is an output file.


OPTIONS = {
    "curl": Options(runs="-K --config --engine", reads=False),
    "date": Options(writes="-s --set"),
    "file": Options(writes="-C --compile", runs="-z -Z --uncompress --uncompress-noreport"),
    "hostname": Options(writes="-F --file -b --boot", operands=0),
    "iconv": Options(writes="-o --output"),
    "rg": Options(runs="--pre --hostname-bin -z --search-zip"),
    "shuf": Options(writes="-o --output"),
    "sort": Options(writes="-o --output", runs="--compress-program"),
    "split": Options(runs="--filter", reads=False),
    "test": Options(runs="-v -R"),  # An array's index is evaluated.
    "tree": Options(writes="-o -R"),
    "uniq": Options(operands=1),
    "wget": Options(runs="-e --execute --config --use-askpass", reads=False),
    "xxd": Options(writes="-r", operands=1),
    "zip": Options(runs="-T --test --unzip-command", reads=False),
}

FIND_WRITES = _names("-delete -fls -fprint -fprint0 -fprintf")
FIND_RUNS = _names("-exec -execdir -ok -okdir")

TAR_OPTIONS = _names("""
    --create --directory --exclude --extract --file --gzip --list --strip-components --verbose
""")

GIT_READS = _names("""
    blame cat-file check-ignore count-objects describe diff diff-tree for-each-ref grep log ls-files
    ls-tree merge-base name-rev rev-list rev-parse shortlog show show-ref status
""")
GIT_CHANGES = _names("""
    add apply branch checkout cherry-pick clean clone commit fetch init ls-remote merge mv pull push
    rebase reflog remote reset restore revert rm stash switch tag
""")
# Subcommands that only list when all of their arguments are among these.
GIT_LISTS = {
    "branch": _names("-a -r -v -vv -av -avv --all --list --remotes --show-current --merged"),
    "reflog": _names("show"),
    "remote": _names("-v --verbose"),
    "tag": _names("-l -n --list"),
}
GIT_RUNS = """
    --config --exec --ext-diff --filters --gpg-sign --help --open-files-in-pager --receive-pack
    --show-signature --strategy --template --textconv --upload-pack
"""
GIT_SHORT_RUNS = {
    "cherry-pick": "-S",
    "clone": "-c -u",
    "commit": "-S",
    "grep": "-O",
    "ls-remote": "-u",
    "merge": "-s -S",
    "pull": "-s -S",
    "rebase": "-x -s -i -S --interactive",
    "revert": "-S",
    "tag": "-s -u -v --sign --local-user --verify",
}
