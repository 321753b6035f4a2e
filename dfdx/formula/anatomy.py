"""What a factor's code is made of: the argument of a spline, and the powers in a product."""

import ast
from collections import Counter
from dataclasses import replace

from dfdx.formula.code import Expression
from dfdx.formula.functions import CATEGORIES, SPLINES
from dfdx.formula.inputs import called

_SAME_SPAN = {"I", "center", "scale", "standardize", *SPLINES, *CATEGORIES}


def straight_line(expression: Expression) -> Expression | None:
    """The argument of a spline or a polynomial."""
    tree = ast.parse(expression.code, mode="eval").body
    if not isinstance(tree, ast.Call) or called(tree) not in SPLINES or not tree.args:
        return None
    code = ast.unparse(tree.args[0])
    return replace(expression, text=f"{expression.text}, as a line", code=code)


def powers(expression: Expression) -> Counter[object]:
    """The power of each column, or of each function of columns, whatever its origin and scale."""

    def reads(node: ast.expr) -> tuple[object, ...]:
        names = (each.id for each in ast.walk(node) if isinstance(each, ast.Name))
        return tuple(expression.columns[name] for name in names if name in expression.columns)

    def of(node: ast.expr) -> Counter[object]:
        if not reads(node):
            return Counter()
        match node:
            case ast.Name(name):
                return Counter([expression.columns[name]])
            case ast.Call(args=[first, *_]) if called(node) in _SAME_SPAN:
                return of(first)
            case ast.Call(args=[first]) if called(node) == "square":
                return of(first) + of(first)
            case ast.BinOp(base, ast.Pow(), ast.Constant(int(power))) | ast.Call(
                ast.Attribute(attr="power"), [base, ast.Constant(int(power))]
            ):
                return Counter({atom: count * power for atom, count in of(base).items()})
            case ast.BinOp(left, ast.Mult(), right):
                return of(left) + of(right)
            case ast.BinOp(left, ast.Add() | ast.Sub() | ast.Div(), right) if not reads(right):
                return of(left)
        shape = ast.unparse(node)
        for alias in sorted(expression.columns, key=len, reverse=True):
            shape = shape.replace(alias, "_")
        return Counter([(shape, reads(node))])

    return of(ast.parse(expression.code, mode="eval").body)
