//! Finds the integers that have no type of their own, such as `bit` after `let bit = 1 << k;`.
//!
//! Most have the same value in every type, and may stay `i32`. This looks only at the text and
//! ignores scopes. Taking a typed value for untyped does no harm, since rustc then keeps its type.

use std::collections::HashMap;
use std::ops::BitOr;

use proc_macro2::{TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::visit::{self, Visit};
use syn::{
    BinOp, Block, Expr, ExprBreak, ExprLit, ExprMethodCall, Ident, Lit, Local, Macro, Pat, Stmt,
    UnOp,
};

use crate::syntax::{Graph, Stage, StageKind, Statement};
use crate::tokens::{as_name, assigns, bare, bindings, mentions, name_of};

/// Methods whose result is made of their arguments, or of what those return.
const PASS_ON: &str = "and_then chain filter_map find_map flat_map fold map map_or map_or_else or \
    or_else reduce scan then then_some unwrap_or unwrap_or_else zip";
/// Methods that put their last argument into a collection.
const PUT_IN: &str = "extend insert push push_back push_front resize";
/// Macros that have no value, and so leave the type to the other branches.
const DIVERGE: &str = "bail panic todo unimplemented unreachable";

/// What happens to an untyped integer on the way to its value.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Untyped {
    /// It may overflow an `i32`.
    pub may_grow: bool,
    /// A `!` has set all its upper bits, however many the type has.
    pub is_complemented: bool,
    /// Those bits have reached the lower ones, as in `!0 >> 4`.
    pub shows_width: bool,
    /// No unsigned type would compile.
    pub is_negated: bool,
    /// It goes through `from` or `into`, which may exist for `i32` and not for a larger type.
    pub is_converted: bool,
}

impl Untyped {
    const PLAIN: Self = Self {
        may_grow: false,
        is_complemented: false,
        shows_width: false,
        is_negated: false,
        is_converted: false,
    };
    const CONVERTED: Self = Self { is_converted: true, ..Self::PLAIN };

    fn depends_on_type(&self) -> bool {
        self.may_grow || self.is_complemented
    }
}

impl BitOr for Untyped {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self {
            may_grow: self.may_grow | other.may_grow,
            is_complemented: self.is_complemented | other.is_complemented,
            shows_width: self.shows_width | other.shows_width,
            is_negated: self.is_negated | other.is_negated,
            is_converted: self.is_converted | other.is_converted,
        }
    }
}

/// The untyped variables of a graph, by name.
#[derive(Default)]
pub struct Variables(HashMap<String, Untyped>);

impl Variables {
    pub fn of(graph: &Graph) -> Self {
        let mut code = Vec::new();
        gather(&graph.body, &mut code);
        // A loop can carry a change back to an earlier statement.
        let (mut variables, converted) = (Self::default(), converted(graph.tokens.clone()));
        loop {
            let before = variables.0.clone();
            code.iter().for_each(|statement| variables.visit_stmt(statement));
            variables.change(&converted, Some(Untyped::CONVERTED));
            if variables.0 == before {
                return variables;
            }
        }
    }

    /// `None` if the expression has a type of its own.
    pub fn untyped(&self, expr: &Expr) -> Option<Untyped> {
        match bare(expr) {
            Expr::Lit(ExprLit { lit: Lit::Int(literal), .. }) if literal.suffix().is_empty() => {
                Some(Untyped { may_grow: literal.base10_parse::<i32>().is_err(), ..Untyped::PLAIN })
            }
            Expr::Path(path) if path.path.is_ident("None") => Some(Untyped::PLAIN),
            Expr::Path(_) => self.0.get(&name_of(as_name(expr)?)).copied(),
            Expr::Unary(unary) => {
                let is_complemented = matches!(unary.op, UnOp::Not(_));
                let is_negated = matches!(unary.op, UnOp::Neg(_));
                Some(
                    self.untyped(&unary.expr)?
                        | Untyped { is_complemented, is_negated, ..Untyped::PLAIN },
                )
            }
            Expr::Binary(binary) => self.binary(&binary.left, binary.op, &binary.right),
            Expr::If(choice) => {
                let otherwise = self.untyped(&choice.else_branch.as_ref()?.1)?;
                Some(self.last_of(&choice.then_branch)? | otherwise)
            }
            Expr::Match(choice) => self.all(choice.arms.iter().map(|arm| &*arm.body)),
            Expr::Block(block) => self.last_of(&block.block),
            Expr::Const(block) => self.last_of(&block.block),
            Expr::Unsafe(block) => self.last_of(&block.block),
            Expr::Loop(endless) => {
                let mut breaks = Breaks::default();
                breaks.visit_block(&endless.body);
                self.all(breaks.0)
            }
            Expr::Break(_) | Expr::Continue(_) | Expr::Return(_) => Some(Untyped::PLAIN),
            Expr::Macro(call) if diverges(&call.mac) => Some(Untyped::PLAIN),
            Expr::Try(attempt) => self.untyped(&attempt.expr),
            Expr::Array(array) => self.all(&array.elems),
            Expr::Closure(closure) => self.untyped(&closure.body),
            Expr::Call(call) => self.untyped(&call.func).or_else(|| self.all(&call.args)),
            Expr::Range(range) => self.all(range.start.iter().chain(&range.end).map(|end| &**end)),
            Expr::Tuple(tuple) => {
                tuple.elems.iter().filter_map(|part| self.untyped(part)).reduce(BitOr::bitor)
            }
            Expr::Field(field) => self.untyped(&field.base),
            Expr::Index(indexed) => self.untyped(&indexed.expr),
            Expr::MethodCall(call) if call.method != "len" => {
                let arguments = call.args.iter().filter(|_| is_one_of(&call.method, PASS_ON));
                let passed = arguments.filter_map(|argument| self.untyped(argument));
                let passed = passed.filter(Untyped::depends_on_type);
                passed.chain(self.untyped(&call.receiver)).reduce(BitOr::bitor)
            }
            Expr::Reference(borrow) => self.untyped(&borrow.expr),
            Expr::Repeat(repeat) => self.untyped(&repeat.expr),
            Expr::Macro(call) if call.mac.path.is_ident("vec") => {
                let elements = &call.mac.tokens;
                self.untyped(&syn::parse2(quote!([#elements])).ok()?)
            }
            _ => None,
        }
    }

    fn binary(&self, left: &Expr, operator: BinOp, right: &Expr) -> Option<Untyped> {
        let symbol = operator.to_token_stream().to_string();
        let symbol = symbol.trim_end_matches('=');
        let operands = match symbol {
            "<<" | ">>" => self.untyped(left)?,
            "+" | "-" | "*" | "/" | "%" | "&" | "|" | "^" => self.all([left, right])?,
            _ => return None,
        };
        let may_grow = !matches!(symbol, "&" | "|" | "^");
        let shows_width = operands.is_complemented && matches!(symbol, "/" | "%" | ">>");
        Some(operands | Untyped { may_grow, shows_width, ..Untyped::PLAIN })
    }

    /// For expressions that Rust gives one type.
    fn all<'e>(&self, exprs: impl IntoIterator<Item = &'e Expr>) -> Option<Untyped> {
        exprs.into_iter().map(|expr| self.untyped(expr)).reduce(|a, b| Some(a? | b?))?
    }

    fn last_of(&self, block: &Block) -> Option<Untyped> {
        match block.stmts.last()? {
            Stmt::Expr(last, None)
            | Stmt::Expr(last @ (Expr::Break(_) | Expr::Continue(_) | Expr::Return(_)), _) => {
                self.untyped(last)
            }
            Stmt::Macro(last) if diverges(&last.mac) => Some(Untyped::PLAIN),
            _ => None,
        }
    }

    fn bind(&mut self, pattern: &Pat, value: Option<Untyped>) {
        let is_typed = matches!(pattern, Pat::Type(it) if mentions(&it.ty).all(|word| word != "_"));
        let Some(value) = value.filter(|_| !is_typed) else { return };
        bindings(pattern).into_iter().for_each(|(name, _)| self.add(name, value));
    }

    fn add(&mut self, name: &Ident, value: Untyped) {
        let variable = self.0.entry(name_of(name)).or_default();
        *variable = *variable | value;
    }

    /// A variable shares its type with those that it is computed from.
    fn convert_source(&mut self, pattern: &Pat, source: &Expr) {
        if mentions(pattern).any(|name| self.0.get(&name).is_some_and(|known| known.is_converted)) {
            self.change(source, Some(Untyped::CONVERTED));
        }
    }

    /// Follows values into a collection, or into the parameters of a closure.
    fn follow_call(&mut self, call: &ExprMethodCall) {
        let Some(last) = call.args.last() else { return };
        if is_one_of(&call.method, PUT_IN)
            && let Some(collection) = as_name(&call.receiver)
            && let Some(item) = self.untyped(last).filter(Untyped::depends_on_type)
        {
            self.add(collection, item);
        } else if is_one_of(&call.method, PASS_ON)
            && let Expr::Closure(closure) = bare(last)
        {
            let mut inputs = closure.inputs.iter();
            if call.method == "fold"
                && let Some(total) = inputs.next()
            {
                self.bind(total, self.untyped(&call.args[0]));
            }
            inputs.for_each(|item| self.bind(item, self.untyped(&call.receiver)));
        }
    }

    /// Adds to what is known of each variable in `place`.
    fn change(&mut self, place: impl ToTokens, change: Option<Untyped>) {
        for name in mentions(place) {
            self.0.entry(name).and_modify(|known| *known = *known | change.unwrap_or_default());
        }
    }
}

impl Visit<'_> for Variables {
    fn visit_local(&mut self, local: &Local) {
        let value = local.init.as_ref().map(|init| self.untyped(&init.expr));
        self.bind(&local.pat, value.unwrap_or(Some(Untyped::PLAIN)));
        local.init.iter().for_each(|init| self.convert_source(&local.pat, &init.expr));
        visit::visit_local(self, local);
    }

    fn visit_expr(&mut self, expr: &Expr) {
        match expr {
            Expr::ForLoop(each) => {
                self.bind(&each.pat, self.untyped(&each.expr));
                self.convert_source(&each.pat, &each.expr);
            }
            Expr::Let(test) => self.bind(&test.pat, self.untyped(&test.expr)),
            Expr::Match(choice) => {
                choice.arms.iter().for_each(|arm| self.bind(&arm.pat, self.untyped(&choice.expr)));
            }
            Expr::MethodCall(call) => self.follow_call(call),
            Expr::Assign(assignment) => {
                self.change(&assignment.left, self.untyped(&assignment.right));
            }
            Expr::Binary(binary) if assigns(binary.op) => {
                self.change(&binary.left, self.untyped(expr));
            }
            _ => {}
        }
        visit::visit_expr(self, expr);
    }
}

/// The values of the `break`s in some code.
#[derive(Default)]
struct Breaks<'e>(Vec<&'e Expr>);

impl<'e> Visit<'e> for Breaks<'e> {
    fn visit_expr_break(&mut self, exit: &'e ExprBreak) {
        self.0.extend(exit.expr.as_deref());
    }
}

fn diverges(call: &Macro) -> bool {
    call.path.segments.last().is_some_and(|last| is_one_of(&last.ident, DIVERGE))
}

/// `list` has a blank between its words.
fn is_one_of(name: &Ident, list: &str) -> bool {
    list.split(' ').any(|listed| name == listed)
}

/// The Rust statements of a graph, its read-backs, and the headings of its blocks.
fn gather(statements: &[Statement], code: &mut Vec<Stmt>) {
    for statement in statements {
        match statement {
            Statement::Rust(rust) => code.extend(syn::parse2(rust.tokens.clone()).ok()),
            Statement::Stage(Stage {
                work: StageKind::Host { target: Some(target), code: block, .. },
                ..
            }) => {
                let target = &target.tokens;
                code.extend(syn::parse2(quote!(#target #block;)).ok());
            }
            Statement::List(list) => {
                let heading = &list.heading;
                code.extend(syn::parse2(quote!(#heading {})).ok());
            }
            Statement::Control(branches) => {
                for branch in branches {
                    let heading = branch.heading.clone().into_iter();
                    let heading = heading.skip_while(|word| word.to_string() == "else");
                    code.extend(syn::parse2(quote!(#(#heading)* {})).ok());
                    gather(&branch.body, code);
                }
            }
            _ => {}
        }
    }
}

/// What goes through `from` or `into`, in stages too.
fn converted(tokens: TokenStream) -> TokenStream {
    let tokens = Vec::from_iter(tokens);
    let each = tokens.iter().enumerate().map(|(at, token)| match (&tokens[..at], token) {
        ([.., TokenTree::Ident(name)], TokenTree::Group(call)) if name == "from" => call.stream(),
        ([.., value, _], TokenTree::Ident(name)) if name == "into" => value.to_token_stream(),
        // The items of a chain such as `all.iter().map(f64::from)`.
        ([chain @ .., TokenTree::Ident(name)], TokenTree::Group(call))
            if is_one_of(name, PASS_ON)
                && mentions(call).any(|word| word == "from" || word == "into") =>
        {
            let is_link =
                |token: &&TokenTree| !matches!(token, TokenTree::Punct(it) if it.as_char() != '.');
            chain
                .iter()
                .rev()
                .take_while(is_link)
                .cloned()
                .chain(converted(call.stream()))
                .collect()
        }
        (_, TokenTree::Group(group)) => converted(group.stream()),
        _ => TokenStream::new(),
    });
    each.collect()
}
