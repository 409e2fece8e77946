//! Checks fills, copies, swaps, stages of Rust code and subgraph calls.

use proc_macro2::Span;
use quote::ToTokens;
use syn::{Block, Expr, Ident, Lit, Token, Type};

use super::Checker;
use super::scope::Named;
use super::values::is_float_literal;
use crate::captures::Captures;
use crate::model::{Bounds, Code, Meaning, Passed, TypeCheck, Work};
use crate::syntax::{Array, Part};
use crate::tokens::{as_borrowed_name, as_literal, is_integer, primitive, scalar_of, text_of};

/// A stage's uses and its work, unless it names something that is not there.
pub type Checked<'a> = Option<(Vec<(usize, bool)>, Work<'a>)>;

impl<'a> Checker<'a> {
    fn array(&mut self, name: &Ident) -> Option<(usize, &'a Array)> {
        let buffer = self.buffer(name)?;
        Some((buffer, self.model.buffers[buffer].array?))
    }

    fn part(&mut self, part: &'a Part) -> Option<(usize, &'a Array, Bounds)> {
        let (buffer, array) = self.array(&part.buffer)?;
        let bounds =
            [&part.start, &part.end].map(|bound| bound.as_ref().map(|bound| self.size(bound)));
        if array.dimensions > 1 && bounds != [None; 2] {
            self.error(&part.buffer, format!("`{}` is an image, which has no ranges", part.buffer));
        }
        Some((buffer, array, bounds))
    }

    pub(super) fn fill(&mut self, part: &'a Part, value: &'a Expr) -> Checked<'a> {
        let (buffer, Array { element, .. }, bounds) = self.part(part)?;
        self.note_write(buffer, &part.buffer, "`fill` writes it", "");
        self.refuse_buffer(value);
        let meaning = match as_literal(value) {
            Some(Lit::Int(literal)) if literal.to_string() == "0" => Meaning::Zero(element),
            _ if scalar_of(element).is_some_and(|scalar| is_integer(scalar.rust_name())) => {
                Meaning::Integer(value)
            }
            _ if is_float_literal(value) && text_of(element).rsplit(' ').next() == Some("f16") => {
                Meaning::Literal(value)
            }
            _ => Meaning::Typed(value, element.to_token_stream()),
        };
        Some((vec![(buffer, true)], Work::Fill(bounds, self.expression(value, meaning))))
    }

    pub(super) fn copy(&mut self, from: &'a Part, to: &'a Part) -> Checked<'a> {
        let (source, target) = (self.part(from), self.part(to));
        let ((source, first, from_bounds), (target, second, to_bounds)) = source.zip(target)?;
        self.note_read(source, &from.buffer);
        self.note_write(target, &to.buffer, "`copy` writes it", "; the order is `copy(from, to)`");
        if first.dimensions > 1 && second.dimensions > 1 {
            self.same_kind((&from.buffer, first), (&to.buffer, second));
        }
        self.same_element((&from.buffer, &first.element), (&to.buffer, &second.element));
        if source == target && (from_bounds == [None; 2] || to_bounds == [None; 2]) {
            self.error(&to.buffer, format!("this copies `{}` onto itself", to.buffer));
        }
        Some((vec![(source, false), (target, true)], Work::Copy(from_bounds, to_bounds)))
    }

    pub(super) fn swap(&mut self, a: &'a Ident, b: &'a Ident) -> Checked<'a> {
        let (first, second) = (self.array(a), self.array(b));
        let ((x, first), (y, second)) = first.zip(second)?;
        if x == y {
            self.error(b, format!("this swaps `{b}` with itself"));
            return None;
        }
        let is_written = self.lives[x].is_written || self.lives[y].is_written;
        for (buffer, name) in [(x, a), (y, b)] {
            self.note_write(buffer, name, "`swap` changes it", "");
            self.lives[buffer].is_written = is_written;
            self.model.buffers[buffer].may_swap = true;
        }
        self.same_kind((a, first), (b, second));
        self.same_element((a, &first.element), (b, &second.element));
        Some((vec![(x, true), (y, true)], Work::Swap))
    }

    /// Compares a result that has no size with the `let` that gives it one.
    pub(super) fn check_result_type(&mut self, result: usize, name: &Ident, array: &'a Array) {
        if let Some(declared) = self.model.buffers[result].array {
            self.same_kind((name, declared), (name, array));
            self.same_element((name, &declared.element), (name, &array.element));
        }
    }

    fn same_kind(&mut self, (a, first): (&Ident, &Array), (b, second): (&Ident, &Array)) {
        let kind = |array: &Array| ["a buffer", "a 2D image", "a 3D image"][array.dimensions - 1];
        if first.dimensions != second.dimensions {
            self.error(b, format!("`{a}` is {}, but `{b}` is {}", kind(first), kind(second)));
        }
    }

    fn same_element(&mut self, (a, first): (&Ident, &'a Type), (b, second): (&Ident, &'a Type)) {
        let (x, y) = (text_of(first), text_of(second));
        if x != y && primitive(first).is_some() && primitive(second).is_some() {
            self.error(b, format!("`{a}` holds `{x}`, but `{b}` holds `{y}`"));
        } else if x != y {
            self.model.type_checks.push(TypeCheck::Same { first, second, span: b.span() });
        }
    }

    pub(super) fn code(
        &mut self,
        parts: &'a [Part],
        block: &'a Block,
        raw: Option<(Token![unsafe], &'a Ident)>,
        reads_back: bool,
    ) -> Checked<'a> {
        let found: Vec<_> = parts.iter().map(|part| self.part(part)).collect();
        let found: Vec<_> = found.into_iter().collect::<Option<_>>()?;
        let mut uses = Vec::new();
        for (part, &(buffer, _, bounds)) in parts.iter().zip(&found) {
            let name = &part.buffer;
            if uses.iter().any(|&(other, _)| other == buffer) {
                self.error(
                    name,
                    format!("`{name}` is named twice, and the code can only see one of them"),
                );
            } else if raw.is_some() && bounds != [None; 2] {
                self.error(name, "a raw stage takes whole buffers");
            }
            match part.is_mut {
                true => self.note_write(buffer, name, "it is borrowed as `&mut`", ""),
                false => self.note_read(buffer, name),
            }
            uses.push((buffer, part.is_mut));
        }
        let captures = self.captures(block);
        let typed = parts.iter().zip(&found).map(|(part, (_, array, _))| (part, &array.element));
        let code = Code { block, parts: typed.collect(), captures, raw, reads_back };
        let code = self.expression(quote::quote!({ .. }), Meaning::Code(code));
        let work = match raw {
            Some(_) => Work::Raw(parts.len(), code),
            None => Work::Host(found.iter().map(|&(.., bounds)| bounds).collect(), code),
        };
        // Passes of a loop run the code in order, even if they share no buffer.
        if self.scopes.iter().any(|scope| scope.is_loop) {
            uses.push((self.add_token(), true));
        }
        Some((uses, work))
    }

    /// The values that a stage's code gets clones of, each with a place where it uses them.
    fn captures(&mut self, block: &'a Block) -> Vec<(&'a Ident, Span)> {
        let Captures { used, changed, bare_return, .. } = Captures::of(block);
        if let Some(early) = bare_return {
            self.error(early, "a stage's code returns a `Result`: write `return Ok(());`");
        }
        for name in changed {
            if matches!(self.lookup(name), Some(Named::Value(..))) {
                self.error(name, format!(
                    "a stage works on a clone of `{name}`, so this would be lost\nhelp: read a value back, as in `{name} = host(..) {{ .. }};`"
                ));
            }
        }
        let values = used.iter().flat_map(|(name, place)| {
            self.values_named(name).map(|value| (value, place.unwrap_or(value).span()))
        });
        values.collect()
    }

    /// Returns the arguments of a subgraph's call, and its uses.
    pub(super) fn pass(&mut self, arguments: &'a [Expr]) -> (Vec<Passed<'a>>, Vec<(usize, bool)>) {
        let mut uses: Vec<(usize, bool)> = Vec::new();
        let passed = arguments.iter().map(|expr| {
            let Some((name, borrow)) = as_borrowed_name(expr) else { return Passed::Value(expr) };
            let Some(buffer) = self.find_buffer(name) else {
                if borrow.is_some() && self.lookup(name).is_none() {
                    self.buffer(name);
                }
                return Passed::Value(expr);
            };
            let writes = borrow == Some(true);
            match borrow {
                None => {
                    self.error(
                        name,
                        format!("a subgraph borrows its buffers: write `&{name}` or `&mut {name}`"),
                    );
                    self.has_unknown_writes = true;
                }
                Some(false) => self.note_read(buffer, name),
                Some(true) => self.note_write(buffer, name, "it is passed as `&mut`", ""),
            }
            if uses.iter().any(|&(other, written)| other == buffer && (written || writes)) {
                self.error(name, format!("`{name}` is passed twice, and once as `&mut`"));
            }
            self.model.buffers[buffer].may_swap |= writes;
            uses.push((buffer, writes));
            Passed::Buffer { buffer, writes, span: name.span() }
        });
        (passed.collect(), uses)
    }
}
