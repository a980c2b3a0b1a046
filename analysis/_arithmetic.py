"""Arithmetic on columns, as in `I(age**2)`. It is computed from a syntax tree, and never run as Python."""

import ast
import re
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

FUNCTIONS: dict[str, Callable[..., Any]] = {
    "log": np.log,
    "log2": np.log2,
    "log10": np.log10,
    "log1p": np.log1p,
    "exp": np.exp,
    "sqrt": np.sqrt,
    "abs": np.abs,
    "I": np.positive,
}
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
    ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
}


def tree_of(text: str) -> ast.expr:
    """Return an expression's syntax tree. A name in backticks, or one with dots, is a single name."""
    quoted: list[str] = []

    def placeholder(found: re.Match[str]) -> str:
        if found[1] is None and found[2] is None:
            return found[0]
        quoted.append(found[1] or found[2])
        return f"__column{len(quoted) - 1}"

    names = r"""'[^']*'|"[^"]*"|`([^`]+)`|\b(?:np\.\w+|([^\W\d]\w*(?:\.\w+)*))(?![\w.]|\s*(?:\(|=[^=]))"""
    tree = ast.parse(re.sub(names, placeholder, re.sub(r"\bnp\.(?=\w+\()", "", text)), mode="eval").body
    for node in ast.walk(tree):
        if isinstance(node, ast.Name) and node.id.startswith("__column"):
            node.id = f"`{quoted[int(node.id.removeprefix('__column'))]}`"
    return tree


def column_of(node: ast.expr) -> str | None:
    """Return the column that a node names, or None if it is anything else."""
    return node.id[1:-1] if isinstance(node, ast.Name) and node.id.startswith("`") else None


def text_of(node: ast.expr) -> str:
    """Return an expression as text, with backticks only around the names that need them."""
    return re.sub(
        r"`([^`]+)`", lambda name: name[1] if name[1].isidentifier() else name[0], ast.unparse(node)
    )


def columns_in(node: ast.expr) -> list[str]:
    """Return the columns that an expression reads. Raise `SyntaxError` if it is not just arithmetic."""
    names = [name for inner in ast.walk(node) if isinstance(inner, ast.Name) and (name := column_of(inner))]
    evaluate(node, dict.fromkeys(names, np.ones(0)))
    return list(dict.fromkeys(names))


def evaluate(node: ast.expr, columns: Mapping[str, np.ndarray]) -> Any:
    """Return the expression's value in each row. A comparison gives 0 or 1."""
    match node:
        case ast.Name() if name := column_of(node):
            return columns[name]
        case ast.Constant(value=int() | float() as number):
            return np.float64(number)
        case ast.Call(func=ast.Name(id=name), args=[operand], keywords=[]) if name in FUNCTIONS:
            function, operands = FUNCTIONS[name], [operand]
        case ast.UnaryOp(op=op, operand=operand) if type(op) in _OPERATORS:
            function, operands = _OPERATORS[type(op)], [operand]
        case (
            ast.BinOp(left=left, op=sign, right=right)
            | ast.Compare(left=left, ops=[sign], comparators=[right])
        ) if type(sign) in _OPERATORS:
            function, operands = _OPERATORS[type(sign)], [left, right]
        case _:
            raise SyntaxError("not arithmetic")
    with np.errstate(all="ignore"):
        return np.asarray(function(*(evaluate(operand, columns) for operand in operands)), float)
