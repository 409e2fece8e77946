//! What a program declares outside its functions, and which of it a kernel needs.
//!
//! A fused kernel of stages from several programs is built from none of those. Each stage brings
//! its own *support* instead, preprocessed and renamed, so that no macro and no name can clash.

use std::cell::Cell;
use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use super::super::built_ins::is_built_in_function;
use super::super::declarations::Names;
use super::super::expression::constant;
use super::super::lexer::{Standing, Token, TokenKind};
use super::super::preprocess::Ending;
use super::super::types::Packing;
use super::super::unit::{Function, Unit};
use super::values::holds_index;
use crate::fusion::{Atom, Sum, Support};

/// Every graph that calls a kernel embeds its support.
const MOST_SUPPORT_TOKENS: usize = 8192;
/// For all kernels together, since each may need the same large helpers.
const MOST_TOKENS_IN_ALL: usize = 1 << 20;

#[derive(Default)]
pub struct FileScope<'a> {
    /// Each declaration or function, in order.
    items: Vec<Range<usize>>,
    /// The items that declare each name, be it a tag's, a type's, a constant's or a function's.
    declared_by: HashMap<&'a str, Vec<usize>>,
    /// Constants that are set to a literal.
    literals: HashMap<&'a str, i64>,
    /// The size of the support that has been gathered so far.
    gathered: Cell<usize>,
}

impl<'a> FileScope<'a> {
    pub fn new(unit: &Unit<'_, 'a>) -> Self {
        let (tokens, mut scope, mut names) = (&unit.tokens, Self::default(), Names::default());
        let mut start = 0;
        for function in unit.functions.iter().map(Some).chain([None]) {
            let end = function.map_or(tokens.all.len(), |function| function.heading.start);
            while start < end {
                let semicolon = tokens.find(start..end, |text| text == ";");
                scope.add_declaration(unit, &mut names, start..semicolon);
                scope.items.push(start..(semicolon + 1).min(end));
                start = semicolon + 1;
            }
            if let Some(function) = function {
                start = function.body.end + 1;
                scope.declare(tokens.text(function.name));
                scope.items.push(end..start);
            }
        }
        scope
    }

    /// For the item that is added next.
    fn declare(&mut self, name: &'a str) {
        self.declared_by.entry(name).or_default().push(self.items.len());
    }

    fn add_declaration(&mut self, unit: &Unit<'_, 'a>, names: &mut Names<'a>, range: Range<usize>) {
        let tokens = &unit.tokens;
        let declarators = names.declaration(tokens, range.clone()).map(|(_, all)| all);
        for declarator in declarators.into_iter().flatten() {
            let Some(name) = declarator.name else { continue };
            self.declare(tokens.text(name));
            if holds_index(&declarator.ty) && declarator.ty.is_read_only() {
                self.note_literal(unit, name);
            }
        }
        for at in range.filter(|&at| matches!(tokens.text(at), "struct" | "union" | "enum")) {
            let mut next = at + 1;
            while tokens.text(next) == "__attribute__" {
                next = tokens.skip(next + 1);
            }
            if tokens.is_identifier(next) {
                self.declare(tokens.text(next));
                next += 1;
            }
            let is_enum = (tokens.text(at), tokens.text(next)) == ("enum", "{");
            for item in
                tokens.split(tokens.inside(next).filter(|_| is_enum).unwrap_or_default(), ",")
            {
                self.declare(tokens.text(item.start));
                self.note_literal(unit, item.start);
            }
        }
    }

    fn note_literal(&mut self, unit: &Unit<'_, 'a>, name: usize) {
        let (tokens, literal) = (&unit.tokens, name + 2);
        let is_whole =
            tokens.text(name + 1) == "=" && matches!(tokens.text(name + 3), "," | ";" | "}");
        if is_whole && tokens.all[literal].standing == Standing::AsWritten {
            let value = constant(tokens, literal..literal + 1).and_then(|n| i32::try_from(n).ok());
            self.literals.extend(value.map(|value| (tokens.text(name), value.into())));
        }
    }

    /// For a name that is no variable. One that the program does not declare may be a constant of
    /// the graph.
    pub fn value_of(&self, name: &str) -> Option<Sum> {
        match self.declared_by.contains_key(name) {
            true => self.literals.get(name).map(|&value| Sum::number(value)),
            false => Some(Sum::atom(Atom::Constant(name.to_owned().into()))),
        }
    }

    /// `None` if the kernel might mean something else without its program.
    pub fn support(&self, unit: &Unit, ending: &Ending, kernel: &Function) -> Option<Support> {
        let all = unit.tokens.all;
        let (mut needed, mut names, mut size) = (BTreeSet::new(), BTreeSet::new(), 0);
        let mut unread = Vec::from([kernel.name + 1..kernel.body.end; 1]);
        while let Some(range) = unread.pop() {
            for at in range {
                let token = all.get(at).filter(|token| can_move(token, ending))?;
                let Some(items) = self.declared_by.get(token.text) else { continue };
                // A new name would hide the built-in overloads, or make an attribute unknown.
                let is_attribute = at >= 3 && all[at - 3].text == "__attribute__";
                if is_built_in_function(token.text) || is_attribute {
                    return None;
                }
                let items = if names.insert(token.text) { &items[..] } else { &[] };
                let others = items.iter().filter(|&&item| !self.items[item].contains(&kernel.name));
                for &item in others.filter(|&&item| needed.insert(item)) {
                    size += self.items[item].len();
                    self.gathered.update(|all| all + self.items[item].len());
                    unread.push(self.items[item].clone());
                }
                if size > MOST_SUPPORT_TOKENS || self.gathered.get() > MOST_TOKENS_IN_ALL {
                    return None;
                }
            }
        }
        let tokens = needed.into_iter().flat_map(|item| &all[self.items[item].clone()]);
        let text: String = tokens.flat_map(|token| [token.text, " "]).collect();
        let names = names.into_iter().map(|name| name.to_owned().into()).collect();
        Some(Support { text: text.into(), names })
    }
}

/// Whether a token means the same in a program that has none of this one's directives.
fn can_move(token: &Token, ending: &Ending) -> bool {
    let is_compilers = token.text.starts_with("__builtin_")
        || (token.text.ends_with("__") && token.text != "__attribute__");
    token.standing != Standing::Guessed
        && match token.kind {
            TokenKind::Identifier => {
                !is_compilers
                    && token.packing == Packing::Natural
                    && !ending.changed_macros.contains(&token.symbol)
            }
            // Names are found by the blanks around them.
            TokenKind::Quoted => !token.text.contains(' '),
            TokenKind::Number | TokenKind::Punctuation => true,
        }
}
