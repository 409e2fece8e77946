//! Proves that all work-items of a group come to each barrier.
//!
//! OpenCL demands that, but GPUs do not wait for work-items that have ended, and many kernels rely on
//! it. In a resident group those would live on, and release a barrier that is not theirs.
//!
//! A name *varies* if work-items of one group may see different values in it. Code is *divergent* if
//! only some of them may run it. Each causes the other, by rules that are applied until none is left.

use std::collections::HashSet;
use std::ops::Range;

use super::conduct::{is_barrier, is_shared};
use crate::opencl_c::access::is_assignment;
use crate::opencl_c::brackets::Tokens;
use crate::opencl_c::types::Shape;
use crate::opencl_c::unit::{Function, Unit};
use crate::opencl_c::variables::statement_end;

const MOST_ROUNDS: usize = 64;

/// If a name in `reads` varies, or the token at `at` is divergent, there is this effect.
struct Rule<'u> {
    reads: Range<usize>,
    at: Option<usize>,
    effect: Effect<'u>,
}

enum Effect<'u> {
    /// The names at these positions vary.
    Varies(&'u [usize]),
    /// The name of a function varies in this one call.
    ResultVaries(usize),
    Diverges(Range<usize>),
}

/// `functions` are a kernel and all that it may call.
pub(super) fn may_skip_a_barrier(unit: &Unit, functions: &[usize]) -> bool {
    let functions = || functions.iter().map(|&index| &unit.functions[index]);
    let positions = functions().flat_map(|function| function.body.clone());
    let barriers: Vec<_> = positions.filter(|&at| is_barrier(unit.tokens.all[at].text)).collect();
    if barriers.is_empty() {
        return false;
    }
    let (mut rules, mut varying, mut divergent) = (Vec::new(), HashSet::new(), HashSet::new());
    for function in functions() {
        let reader = Reader { unit, tokens: &unit.tokens, function };
        varying.extend(reader.varying_from_the_start());
        reader.add_rules(&mut rules);
    }
    for _ in 0..MOST_ROUNDS {
        let before = rules.len();
        rules.retain(|Rule { reads, at, effect }| {
            let applies = at.is_some_and(|at| divergent.contains(&at))
                || reads.clone().any(|at| varying.contains(&at));
            match effect {
                _ if !applies => {}
                Effect::Varies(names) => varying.extend(*names),
                Effect::ResultVaries(name) => _ = varying.insert(*name),
                Effect::Diverges(code) => divergent.extend(code.clone()),
            }
            !applies
        });
        if rules.len() == before {
            return barriers.iter().any(|at| divergent.contains(at));
        }
    }
    true
}

struct Reader<'u, 't, 'a> {
    unit: &'u Unit<'t, 'a>,
    tokens: &'u Tokens<'t, 'a>,
    function: &'u Function<'a>,
}

impl<'u> Reader<'u, '_, '_> {
    /// Ids, the results of atomics, and variables that may change out of sight, through a pointer.
    fn varying_from_the_start(&self) -> Vec<usize> {
        let (tokens, mut found) = (self.tokens, Vec::new());
        for variable in &self.function.variables.all {
            if !matches!(variable.ty.shape, Shape::Number(_) | Shape::Size | Shape::Pointer(_)) {
                found.extend(&variable.uses);
            }
        }
        for at in self.function.body.clone() {
            match tokens.all[at].text {
                "&" if !self.follows_an_operand(at) => found.extend(self.uses_of_the_next(at)),
                "get_local_id" | "get_global_id" | "printf" => found.push(at),
                word if is_shared(word) => found.push(at),
                _ => {}
            }
        }
        found
    }

    fn add_rules(&self, rules: &mut Vec<Rule<'u>>) {
        let (tokens, body) = (self.tokens, &self.function.body);
        // The loops and switches so far, and whether each is a loop.
        let mut exits: Vec<(Range<usize>, bool)> = Vec::new();
        for at in body.clone() {
            let mut add = |reads, at, effect| rules.push(Rule { reads, at, effect });
            match tokens.all[at].text {
                word @ ("if" | "switch" | "for" | "while" | "do") => {
                    let (condition, ruled) = self.control(at);
                    exits.extend((word != "if").then(|| (ruled.clone(), word != "switch")));
                    add(condition, None, Effect::Diverges(ruled));
                }
                "?" | "&&" | "||" => {
                    let around = self.expression_around(at);
                    add(around.start..at, None, Effect::Diverges(at..around.end));
                }
                word @ ("return" | "break" | "continue" | "goto") => {
                    let mut around = exits.iter().filter(|(code, _)| code.contains(&at));
                    let skipped = match word {
                        "return" => Some(around.next().map_or(at, |it| it.0.start)..body.end),
                        "break" => around.next_back().map(|it| it.0.clone()),
                        "continue" => around.rfind(|(_, is_loop)| *is_loop).map(|it| it.0.clone()),
                        _ => None,
                    };
                    add(0..0, Some(at), Effect::Diverges(skipped.unwrap_or(body.clone())));
                }
                word if is_assignment(word) || matches!(word, "++" | "--") => {
                    let (start, changed) = self.changed_by(at);
                    let value = tokens.split(at..self.expression_around(at).end, ",");
                    let reads = start..value.first().map_or(at, |it| it.end);
                    changed
                        .into_iter()
                        .for_each(|it| add(reads.clone(), Some(at), Effect::Varies(it)));
                }
                name if tokens.is_identifier(at) => {
                    for &callee in self.unit.by_name.get(name).into_iter().flatten() {
                        let Function { body, variables, .. } = &self.unit.functions[callee];
                        add(0..0, Some(at), Effect::Diverges(body.clone()));
                        add(body.clone(), None, Effect::ResultVaries(at));
                        // In brackets, its name is followed by no arguments that could be told apart.
                        let arguments = tokens.inside(at + 1).map(|all| tokens.split(all, ","));
                        let unknown = || vec![self.function.body.clone(); variables.all.len()];
                        for (argument, it) in
                            arguments.unwrap_or_else(unknown).into_iter().zip(&variables.all)
                        {
                            add(argument, None, Effect::Varies(&it.uses));
                        }
                    }
                }
                _ => {}
            }
        }
    }

    /// The condition of the statement at `at`, and the code that runs or not by it.
    fn control(&self, at: usize) -> (Range<usize>, Range<usize>) {
        let (tokens, word) = (self.tokens, self.tokens.text(at));
        let open = if word == "do" { statement_end(tokens, at + 1, 0) + 1 } else { at + 1 };
        let mut condition = tokens.inside(open).unwrap_or(self.function.body.clone());
        if word == "for" {
            condition.start = tokens.find(condition.clone(), |text| text == ";") + 1;
            condition.end = tokens.find(condition.clone(), |text| text == ";");
        }
        let start = match word {
            "if" | "switch" => condition.end,
            "do" => at,
            _ => condition.start,
        };
        (condition, start..statement_end(tokens, at, 0))
    }

    /// From a semicolon or an opening bracket to the next semicolon or the closing one.
    fn expression_around(&self, at: usize) -> Range<usize> {
        let tokens = self.tokens;
        let inside = tokens.enclosing(at).and_then(|open| tokens.inside(open));
        let (inside, mut start) = (inside.unwrap_or(self.function.body.clone()), at);
        while start > inside.start && tokens.text(start - 1) != ";" {
            let group = tokens.partner(start - 1).filter(|&open| open < start);
            // A block ends a statement, but a list of values in braces does not.
            if group.is_some_and(|open| tokens.text(open) == "{" && tokens.text(start - 2) == ";") {
                break;
            }
            start = group.unwrap_or(start - 1);
        }
        start..tokens.find(at..inside.end, |text| text == ";")
    }

    /// Where the target of the operator at `at` starts, and the uses of each variable it may change.
    fn changed_by(&self, at: usize) -> (usize, Vec<&'u [usize]>) {
        let (tokens, variables) = (self.tokens, &self.function.variables);
        if let Some(&declared) = variables.initialised_at.get(&at) {
            return (at, vec![&variables.all[declared].uses]);
        }
        let (mut start, mut changed) = (at, Vec::new());
        changed.extend((!is_assignment(tokens.text(at))).then(|| self.uses_of_the_next(at)));
        loop {
            let (end, open) = (start, tokens.partner(start - 1).unwrap_or(start - 1));
            match tokens.before(start) {
                "]" => start = open,
                ")" if !matches!(tokens.before(open), "if" | "for" | "while" | "switch") => {
                    changed.extend((open..end).filter_map(|at| self.uses_of(at)));
                    start = open;
                }
                word if matches!(word, "." | "->") || tokens.is_identifier(start - 1) => {
                    start -= 1;
                    changed.extend(self.uses_of(start));
                }
                _ => return (start, changed),
            }
        }
    }

    fn uses_of(&self, name: usize) -> Option<&'u [usize]> {
        let variables = &self.function.variables;
        variables.named_at.get(&name).map(|&variable| &*variables.all[variable].uses)
    }

    /// Those of the variable that a prefix operator applies to.
    fn uses_of_the_next(&self, operator: usize) -> &'u [usize] {
        let mut rest = operator + 1..self.function.body.end;
        let name = rest.find(|&at| self.tokens.text(at) != "(");
        name.and_then(|name| self.uses_of(name)).unwrap_or_default()
    }

    /// A closing bracket may end a cast or a condition, so it does not count.
    fn follows_an_operand(&self, at: usize) -> bool {
        self.tokens.before(at) == "]" || self.uses_of(at - 1).is_some()
    }
}
