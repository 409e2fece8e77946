//! Finds which variable each name in a function's body means.

use std::collections::HashMap;
use std::ops::Range;

use super::brackets::Tokens;
use super::declarations::{Declarator, Names};
use super::limits::NESTING;
use super::types::Type;

#[derive(Default)]
pub(super) struct Variable<'a> {
    pub ty: Type<'a>,
    /// The positions where it is named, apart from its declaration.
    pub uses: Vec<usize>,
}

/// A function's parameters, in order, and then its local variables.
#[derive(Default)]
pub(super) struct Variables<'a> {
    pub all: Vec<Variable<'a>>,
    /// By the position of a use.
    pub named_at: HashMap<usize, usize>,
    /// By the position of the `=` in a declaration.
    pub initialised_at: HashMap<usize, usize>,
    /// What each cast converts to, by the position of its opening bracket.
    pub casts: HashMap<usize, Type<'a>>,
}

/// What a name means up to the end of its scope.
#[derive(Clone, Copy)]
struct Binding {
    /// `None` for a typedef, which hides a variable just as another variable would.
    variable: Option<usize>,
    end: usize,
}

/// By symbol, innermost last.
type Scopes = HashMap<usize, Vec<Binding>>;

impl<'a> Variables<'a> {
    pub fn resolve<'d>(
        tokens: &Tokens<'_, 'a>,
        names: &mut Names<'a>,
        parameters: impl Iterator<Item = Option<&'d Declarator<'a>>>,
        body: Range<usize>,
    ) -> Self
    where
        'a: 'd,
    {
        let (mut variables, mut scopes) = (Self::default(), Scopes::new());
        for parameter in parameters {
            if let Some(name) = parameter.and_then(|declarator| declarator.name) {
                let binding = Binding { variable: Some(variables.all.len()), end: body.end };
                scopes.insert(tokens.all[name].symbol, vec![binding]);
            }
            let ty = parameter.map(|declarator| declarator.ty.clone()).unwrap_or_default();
            variables.all.push(Variable { ty, uses: Vec::new() });
        }
        // A variable enters scope at its name, so earlier initialisers still see the outer one.
        let mut upcoming = HashMap::new();
        for at in body.filter(|&at| tokens.is_identifier(at)).take_while(|_| !tokens.is_exhausted())
        {
            names.advance_to(at);
            let (symbol, before) = (tokens.all[at].symbol, tokens.before(at));
            if let Some(declared) = upcoming.remove(&at) {
                scopes.entry(symbol).or_default().push(declared);
            } else if matches!(before, "." | "->") {
                continue;
            } else if let Some(variable) = innermost(&mut scopes, symbol, at) {
                variables.all[variable].uses.push(at);
                variables.named_at.insert(at, variable);
            } else if matches!(before, "{" | "}" | ";" | "(") && names.starts_type(tokens.text(at))
            {
                if before == "(" && tokens.before(at - 1) != "for" {
                    variables.read_cast(tokens, names, at - 1);
                } else {
                    upcoming.extend(variables.declare(tokens, names, at).into_iter().flatten());
                }
            }
        }
        variables
    }

    fn read_cast(&mut self, tokens: &Tokens<'_, 'a>, names: &mut Names<'a>, open: usize) {
        let mut around = std::iter::successors(tokens.enclosing(open), |&at| tokens.enclosing(at));
        let block = around.find(|&at| tokens.text(at) == "{");
        names.set_scope(Some(tokens.skip(block.unwrap_or(open))));
        let reading = tokens.inside(open).and_then(|inside| names.declaration(tokens, inside));
        let ty = reading.map(|(specifiers, mut rest)| rest.pop().map_or(specifiers.ty, |d| d.ty));
        self.casts.insert(open, ty.unwrap_or_default());
    }

    /// Adds the variables of the declaration at `start`, and returns the names that it binds, by position.
    fn declare(
        &mut self,
        tokens: &Tokens<'_, 'a>,
        names: &mut Names<'a>,
        start: usize,
    ) -> Option<Vec<(usize, Binding)>> {
        let open = tokens.enclosing(start)?;
        let close = tokens.partner(open)?;
        let scope_end =
            if tokens.text(open) == "{" { close } else { statement_end(tokens, close + 1, 0) };
        let end = tokens.find(start..close, |text| text == ";");
        names.set_scope(Some(scope_end));
        let (specifiers, declarators) = names.declaration(tokens, start..end)?;
        let declared =
            declarators.into_iter().filter_map(|Declarator { name, ty, end, .. }| {
                let variable = (!specifiers.is_typedef).then_some(self.all.len());
                if let Some(variable) = variable {
                    self.initialised_at.insert(end, variable);
                    self.all.push(Variable { ty, uses: Vec::new() });
                }
                Some((name?, Binding { variable, end: scope_end }))
            });
        Some(declared.collect())
    }
}

fn innermost(scopes: &mut Scopes, symbol: usize, at: usize) -> Option<usize> {
    let candidates = scopes.get_mut(&symbol)?;
    while candidates.pop_if(|binding| binding.end <= at).is_some() {}
    candidates.last()?.variable
}

/// The position after the statement that starts at `at`.
pub(super) fn statement_end(tokens: &Tokens, mut at: usize, depth: usize) -> usize {
    loop {
        match tokens.text(at) {
            _ if depth > NESTING => return at,
            "{" => return tokens.skip(at),
            "for" | "while" | "switch" | "__attribute__" => at = tokens.skip(at + 1),
            // What follows its body, `while (..);`, reads as a statement too.
            "do" => at = statement_end(tokens, at + 1, depth + 1),
            "if" => {
                at = statement_end(tokens, tokens.skip(at + 1), depth + 1);
                if tokens.text(at) != "else" {
                    return at;
                }
                at += 1;
            }
            "case" => at = tokens.find(at..tokens.all.len(), |text| text == ":") + 1,
            _ if tokens.text(at + 1) == ":" => at += 2,
            _ => return tokens.find(at..tokens.all.len(), |text| matches!(text, ";" | "}")) + 1,
        }
    }
}
