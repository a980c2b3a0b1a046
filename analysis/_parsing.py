"""From the text of a formula to its terms.

formulaic only parses. It would evaluate a term as Python, so each is checked here against a short list.
"""

import ast
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from cotopic.analysis._arithmetic import column_of, columns_in, text_of, tree_of
from cotopic.analysis._factors import MOST_COLUMNS, Factor
from cotopic.corpus import column_keys

Terms = Sequence[tuple[Factor, ...]]  # Each is the product of its factors.

_ALLOWED = (
    "columns, C(column, 'baseline'), bs(column, df=6), s(column), poly(column, 2), and arithmetic such as "
    "log(column + 1) or I(column**2)"
)
_DEFAULT_DF = {"s": 10, "bs": 3, "poly": 1}  # as in stm, and in R
_HIGHEST_POWER = 10  # of a polynomial. Higher powers lose precision, and a spline does their job better.


def parse(formula: str, columns: Any) -> Terms:
    """Return the terms of a formula. A column's exact name is a formula too, whatever signs it has."""
    if columns is None:
        raise ValueError(f"The formula {formula!r} needs columns=, a data frame or a mapping.")
    if formula in column_keys(columns):
        return [(Factor(formula),)]
    try:
        return _terms(re.sub(r"""(`[^`]*`|'[^']*'|"[^"]*")|\^""", lambda found: found[1] or "**", formula))
    except ValueError as error:
        raise ValueError(f"Cannot use the formula {formula[:200]!r}: {error}.") from None


def _terms(formula: str) -> Terms:
    from formulaic import Formula, SimpleFormula
    from formulaic.errors import FormulaicError
    from formulaic.parser import DefaultFormulaParser

    try:
        _check_powers(DefaultFormulaParser().get_ast(formula))
        parsed = Formula(formula)
    except (FormulaicError, SyntaxError, RecursionError) as error:
        reason = str(error).partition("\n")[0].rstrip(".")
        raise ValueError(f"{reason}. A name with spaces or signs goes in backticks, `like this`") from None
    if not isinstance(parsed, SimpleFormula):
        raise ValueError("give only what stands to the right of ~, in one part")
    terms = [term for term in parsed if term != "1"]
    if not terms or len(terms) == len(parsed):
        raise ValueError("there is always an intercept" if terms else "it names no column")
    return [
        tuple(Factor(f.expr) if f.eval_method.value == "lookup" else _factor(f.expr) for f in term.factors)
        for term in terms
    ]


def _check_powers(node: Any) -> None:
    """Refuse a term that is crossed with itself, as in `age**2`. It looks like a square, and is not one."""
    if not hasattr(node, "args"):
        return
    symbol, operands = node.operator.symbol, node.args
    crossed = set(_leaves(operands[0] if symbol == "**" else node))
    if symbol in ("**", "*", ":") and len(crossed) == 1:
        [name], power = crossed, str(operands[1]) if symbol == "**" else "2"
        name = name if re.fullmatch(r"[\w.]+(\(.*\))?", name) else f"`{name}`"
        raise ValueError(
            f"there {symbol} crosses terms, so it would leave {name} as it is. For a power, write "
            f"I({name}**{power}) or poly({name}, {power})"
        )
    if symbol == "**" and str(operands[1]) not in ("1", "2", "3"):
        raise ValueError("terms are crossed to a power of 2 or 3")
    for operand in operands:
        _check_powers(operand)


def _leaves(node: Any) -> Iterator[str]:
    if hasattr(node, "args"):
        yield from (leaf for operand in node.args for leaf in _leaves(operand))
    else:
        yield str(node)


def _factor(text: str) -> Factor:
    """Return the factor that a call or some arithmetic describes, if it is of an allowed kind."""
    with suppress(SyntaxError, ValueError, OverflowError, RecursionError):
        match tree := tree_of(text):
            case ast.Call(func=ast.Name(id="C"), args=[column, *rest], keywords=[]) if name := column_of(
                column
            ):
                match rest:
                    case []:
                        return Factor(name, "C")
                    case [ast.Constant(value=str() | int() as baseline)]:
                        return Factor(name, "C", baseline=str(baseline))
            case ast.Call(func=ast.Name(id=function), args=[column, *rest]) if function in _DEFAULT_DF:
                return _curve(function, column, rest, {k.arg: ast.unparse(k.value) for k in tree.keywords})
            case ast.Call(func=ast.Name(id="log" | "sqrt" as function), args=[column], keywords=[]):
                return _of_quantity(column, function)
            case _:
                return _of_quantity(tree)
    raise ValueError(f"{text[:60]!r} is not allowed. A formula runs no code, and holds only {_ALLOWED}")


def _curve(function: str, column: ast.expr, rest: list[ast.expr], named: dict[Any, str]) -> Factor:
    """Return the factor of a spline or a polynomial, with its degrees of freedom or its degree."""
    is_raw = function == "poly" and named.pop("raw", "False").strip("`") in ("True", "TRUE", "T")
    key, most = ("degree", _HIGHEST_POWER) if function == "poly" else ("df", MOST_COLUMNS)
    [df] = [*map(ast.unparse, rest), *named.values()] or [str(_DEFAULT_DF[function])]
    if named.keys() - {key} or not 0 < int(df) <= most:
        raise ValueError(df)
    return _of_quantity(column, "powers" if is_raw else function, int(df))


def _of_quantity(node: ast.expr, function: str | None = None, df: int | None = None) -> Factor:
    if name := column_of(node):
        return Factor(name, function, df)
    if not (names := columns_in(node)):
        raise ValueError("no column")
    return Factor(text_of(node), function, df, inputs=tuple(map(Factor, names)))
