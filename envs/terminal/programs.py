"""Which programs only inspect, build or test. Any that is not known here is reserved."""

import re
from collections.abc import Sequence

from jevloop.envs.terminal.syntax import Words


def _each(names: str, value: str) -> dict[str, str]:
    return dict.fromkeys(names.split(), value)


_WITH_ANY_ARGUMENTS = re.compile(
    r"""
    ls|dir|cat|tac|head|tail|nl|wc|stat|du|df|pwd|cd|readlink|realpath|basename|dirname
    |[ef]?grep|z(cat|grep)|(bz|xz)cat|cut|tr|paste|join|comm|column|fold|fmt|rev|expand|seq|expr|jq
    |diff|cmp|od|hexdump|strings|base64|(md5|sha\d+|ck|b2)sum|nm|objdump|readelf|size|ldd|zipinfo
    |echo|true|false|:|test|\[|sleep|wait|jobs|which|type|whereis|help|printenv|locale|getent
    |id|whoami|groups|who|uname|arch|nproc|lscpu|lsblk|free|uptime|ps|pgrep|pstree|lsof|netstat
    |dpkg-query|apt-cache
    |pytest|py\.test|ctest|bats|prove|mypy|flake8|pylint|shellcheck|tsc
    |cc|c\+\+|gcc|g\+\+|clang|clang\+\+|gfortran|rustc|javac|ghc|pdflatex
    """,
    re.VERBOSE,
)
_PUBLISHING = r"(?!--release$|-D).*(install|clean|deploy|publish|release|push|format|fix|reset).*"
_AWK_WRITES = r'.*(system|getline|@|\bprintf?\b("(\\.|[^"\\])*"|[^;}"])*[>|]).*'
_UNLESS_AN_ARGUMENT_IS = {
    "find": r"-(delete|exec|execdir|ok|okdir|fls|fprint.*)",
    "sort": r"-[^-]*o.*|--(o|co).*",
    "tree": r"-[^-]*[oR].*",
    "rg": r"--(pre|hostname-bin).*",
    "file": r"-[^-]*C.*|--co.*",
    "date": r"-[uR]*s.*|--s.*|\d+.*",
    "ss": r"-[^-]*[KD].*|--(k|diag).*",
    "printf": r"-v.*",
    "git": r"--(output|open-files|ext-diff).*|-O.*",
    "sqlite3": r"(?i).*(writefile|load_extension|edit)\s*\(.*",
    "go": r"-(exec|toolexec).*",
    **_each("awk gawk mawk", rf"-[^Fv].*|{_AWK_WRITES}"),
    **_each("make ninja cmake mvn gradle cargo npm pnpm yarn", _PUBLISHING),
}
_REST = r"( .*)?"
_SED_ADDRESS = r"(?:\d+|\$|/(?:\\.|[^/\\])*/)"
_SED_ORDER = (
    rf"(?:{_SED_ADDRESS}(?:,\+?{_SED_ADDRESS})?)?!?"
    r"(?:[pdql=]|s/(?:\\.|[^/\\])*/(?:\\.|[^/\\])*/[gipI\d]*)"
)
_SQL_QUERY = r"(?i:\.(?:schema|tables|dump|indexes)[\w␣]*|(?:select|explain)\b[^ ;]*;?)"
# Matched against the arguments joined by spaces, with ␣ for any white space inside an argument.
_ONLY_WITH_ARGUMENTS = {
    "git": r"(--no-pager |-C [^ ]+ )*("
    r"(status|log|diff|show|blame|grep|shortlog|describe|rev-parse|rev-list|ls-files|ls-tree"
    rf"|cat-file|show-ref|merge-base|stash (list|show)|config (-l|--list|--get)){_REST}"
    r"|(branch|tag|remote|reflog)( (-[arvl]+|--(list|all|show-current)))*)",
    "sed": rf"(-[nEr]+ )*(-e )?{_SED_ORDER}(;␣*{_SED_ORDER})*( [^- ][^ ]*)*",
    "uniq": r"(-[a-zA-Z]+ ?)*[^ ]*",
    "xxd": r"(-[lscg] ?\d+ ?|-[pbu] ?)*[^ ]*",
    "tar": r"-?[zjJv]*t[zjJv]*f [^ ]+",
    "unzip": r"-[lt] [^ ]+",
    "sqlite3": rf"(-(readonly|header|column|csv|json) )*[^ ]+( {_SQL_QUERY})+",
    "curl": r"((-[sSiILfvk]+|--(silent|fail|head)|(-m|--max-time) \d+|[^- ][^ ]*)( |$))+",
    "hostname": r"(-[fIis])?",
    "ip": r"a|addr|r|route|link",
    "command": rf"-[vV]{_REST}",
    "dpkg": rf"(-[lLsS]|--list){_REST}",
    "apt": rf"(list|show|search){_REST}",
    "cargo": rf"(build|check|test|clippy|tree|metadata){_REST}",
    "go": rf"(build|test|vet|list|version){_REST}",
    "cmake": r"(?!(.* )?-[EP]).*",
    **_each("pip pip3", rf"(list|show|freeze|check){_REST}"),
    **_each("npm pnpm yarn", rf"(test|ls|list|run (test|build|lint|check)[^ ]*){_REST}"),
}
_PYTHON = re.compile(r"python[\d.]*")
_PYTHON_MODULES = ("pytest", "unittest", "doctest", "py_compile", "compileall", "mypy")
_INTERPRETER = re.compile(r"(ba|da)?sh|python[\d.]*|perl|node|ruby")
_TEST_SCRIPT = re.compile(r"(.*/)?((run[-_]?)?(tests?|checks?|build)|test[-_][\w-]+)(\.\w+)?")


def only_looks_builds_or_tests(program: str, arguments: Words) -> bool:
    if _WITH_ANY_ARGUMENTS.fullmatch(program):
        return True
    known = [argument for argument in arguments if argument is not None]
    if len(known) < len(arguments):
        return False
    if "/" in program:
        return bool(_TEST_SCRIPT.fullmatch(program))
    asks_for_the_version = known == ["--version"]
    return (
        asks_for_the_version
        or _runs_tests(program, known)
        or _has_harmless_arguments(program, known)
    )


def _runs_tests(program: str, arguments: Sequence[str]) -> bool:
    match arguments:
        case ["-m", "pip", *rest] if _PYTHON.fullmatch(program):
            return _has_harmless_arguments("pip", rest)
        case ["-m", module, *_] if _PYTHON.fullmatch(program):
            return module in _PYTHON_MODULES
        case ["-n", _] if program in ("bash", "sh"):
            return True
        case [script, *_] if _INTERPRETER.fullmatch(program):
            return not script.startswith("-") and bool(_TEST_SCRIPT.fullmatch(script))
    return False


def _has_harmless_arguments(program: str, arguments: Sequence[str]) -> bool:
    harmful, allowed = _UNLESS_AN_ARGUMENT_IS.get(program), _ONLY_WITH_ARGUMENTS.get(program)
    if harmful and any(re.fullmatch(harmful, argument, re.DOTALL) for argument in arguments):
        return False
    if allowed is None:
        return harmful is not None
    joined = " ".join(re.sub(r"\s", "␣", argument) for argument in arguments)
    return bool(re.fullmatch(allowed, joined))
