//! Proves what a wrapper may do with a kernel.

mod arithmetic;
mod causes;
mod conduct;
mod divergence;
mod flow;
mod stores;

use std::collections::HashMap;

use super::Constant;
use super::built_ins::is_one_of;
use super::kernel::{BufferEffect, Data, Form, Signature};
use super::lexer::Standing;
use super::options::Options;
use super::preprocess::Ending;
use super::types::{Number, Space, Type};
use super::unit::{Function, Unit};
use crate::wrapping::{Conduct, Outline, Role, Rounding, Sight, SplitParameter};

/// Why a kernel runs as it is written. It continues a sentence that starts with the kernel's name.
pub type Obstacle = &'static str;

pub(super) struct Outliner<'u, 't, 'a> {
    unit: &'u Unit<'t, 'a>,
    ending: &'u Ending,
    constants: &'u [Constant],
    relaxes_floats: bool,
    has_state: bool,
    /// Whether a typedef or a struct's member may hide `volatile` or an atomic type.
    hides_sharing: bool,
    /// The same for `restrict`.
    hides_restrict: bool,
    /// How often each name stands in front of a bracket, where a macro of that name would expand.
    calls: HashMap<&'a str, usize>,
}

impl<'u, 't, 'a> Outliner<'u, 't, 'a> {
    pub fn new(
        unit: &'u Unit<'t, 'a>,
        ending: &'u Ending,
        options: &Options,
        constants: &'u [Constant],
    ) -> Self {
        let mut calls = HashMap::new();
        for pair in unit.tokens.all.windows(2).filter(|pair| pair[1].text == "(") {
            *calls.entry(pair[0].text).or_default() += 1;
        }
        let hides_sharing =
            unit.outside_functions().any(|at| conduct::is_shared(unit.tokens.text(at)));
        let hides_restrict = unit.outside_functions().any(|at| is_restrict(unit.tokens.text(at)));
        let (relaxes_floats, has_state) = (options.relaxes_floats(), has_state(unit));
        Self {
            unit,
            ending,
            constants,
            relaxes_floats,
            has_state,
            hides_sharing,
            hides_restrict,
            calls,
        }
    }

    pub fn outline(&self, index: usize, signature: &Signature) -> Result<Outline, Obstacle> {
        let function = &self.unit.functions[index];
        self.check_program()?;
        let has_fixed_group = self.check_heading(function)?;
        let (mut conduct, functions) = conduct::of(self.unit, self.ending, index)?;
        conduct.synchronises |= self.hides_sharing;
        conduct.has_atomics |= self.hides_sharing;
        let changing = self.changing_buffers(function, signature);
        conduct.may_skip_a_barrier =
            divergence::may_skip_a_barrier(self.unit, &functions, &changing);
        if signature.parameters.iter().any(|p| p.form == Form::Pointer(Space::Local)) {
            conduct.sight = Sight::Cooperation;
        } else if has_fixed_group {
            conduct.sight = conduct.sight.max(Sight::Shape);
        }
        let parameters = (0..function.parameters.len())
            .map(|position| self.parameter(function, position, signature, conduct));
        let mut rounding =
            flow::rounding(self.unit, self.constants, &functions).unwrap_or(Rounding::OPEN);
        // With barriers, no build gives a written buffer `restrict`, unless the kernel itself does.
        let mut heading = function.heading.clone().map(|at| self.unit.tokens.text(at));
        let has_barriers = conduct.sight == Sight::Cooperation && conduct.synchronises;
        rounding.forwards &= !has_barriers || self.hides_restrict || heading.any(is_restrict);
        // It may compute with literals, though its program names no floating-point type.
        let has_floats = self.unit.names_floats || rounding != Rounding::default();
        let is_relaxed = has_floats && (self.relaxes_floats || self.ending.is_under_pragma);
        let rounding = if is_relaxed { Rounding::OPEN } else { rounding };
        Ok(Outline {
            parameters: parameters.collect::<Result<Vec<_>, _>>()?.into(),
            conduct,
            rounding,
        })
    }

    /// The positions of the `__global` pointers whose memory may change while the kernel runs.
    fn changing_buffers(&self, function: &Function, signature: &Signature) -> Vec<usize> {
        let all = function.parameters.iter().zip(&signature.parameters).enumerate();
        let changing = all.filter(|(_, (declared, read))| {
            let is_shared = |at| conduct::is_shared(self.unit.tokens.text(at));
            read.form == Form::Pointer(Space::Global)
                && (read.access != BufferEffect::Reads
                    || self.hides_sharing
                    || declared.tokens.clone().any(is_shared))
        });
        changing.map(|(position, _)| position).collect()
    }

    fn check_program(&self) -> Result<(), Obstacle> {
        if self.has_state {
            Err("is in a program with variables, of which a second build would have its own")
        } else if self.ending.follows_a_guess {
            Err("is in a program that depends on `__LINE__`, a pasted constant or their like")
        } else if self.ending.redefines_wrappers_words {
            Err("is in a program that redefines, or tests for, a keyword or a work-item function")
        } else {
            Ok(())
        }
    }

    /// Says whether the kernel requires a group size.
    fn check_heading(&self, function: &Function) -> Result<bool, Obstacle> {
        let (tokens, name) = (&self.unit.tokens, function.name);
        let is_macro = self.ending.changed_macros.contains(&tokens.all[name].symbol);
        if is_macro || tokens.text(name + 1) != "(" || self.calls.get(tokens.text(name)) != Some(&1)
        {
            return Err("is declared twice, called by another kernel, or also the name of a macro");
        } else if self.ending.detached_names.contains(&tokens.all[name].symbol) {
            return Err("has a macro or a directive between its name and its parameters");
        } else if function.parameters.is_empty() {
            return Err("has no parameters");
        }
        let locals = &function.variables.all[function.parameters.len()..];
        if locals.iter().any(|variable| needs_a_kernel(&variable.ty)) {
            return Err("declares `__local` or `__constant` variables, which only a kernel can");
        }
        let (mut at, mut has_fixed_group) = (function.heading.start, false);
        while at < function.heading.end {
            at = match tokens.text(at).trim_matches('_') {
                _ if at == name => tokens.skip(at + 1),
                "kernel" | "void" => at + 1,
                "attribute" if at < name => {
                    for attribute in tokens.split(tokens.inside(at + 2).unwrap_or_default(), ",") {
                        match tokens.text(attribute.start).trim_matches('_') {
                            "reqd_work_group_size" => has_fixed_group = true,
                            word if is_one_of(word, "work_group_size_hint vec_type_hint") => {}
                            _ => return Err("has an attribute"),
                        }
                    }
                    tokens.skip(at + 1)
                }
                _ => return Err("has an attribute"),
            };
        }
        Ok(has_fixed_group)
    }

    fn parameter(
        &self,
        function: &Function,
        position: usize,
        signature: &Signature,
        conduct: Conduct,
    ) -> Result<SplitParameter, Obstacle> {
        const UNREAD: Obstacle = "has a parameter that could not be read";
        let (tokens, declared) = (&self.unit.tokens, &function.parameters[position]);
        let (_, declarator) = declared.reading.as_ref().ok_or(UNREAD)?;
        let (name, read) = (declarator.name.ok_or(UNREAD)?, &signature.parameters[position]);
        let all = &tokens.all[declared.tokens.clone()];
        // A wrapper repeats the declaration, so its words are expanded once more.
        if all.iter().any(|token| token.frozen || token.standing == Standing::Guessed) {
            return Err(UNREAD);
        }
        let has_restrict = all.iter().any(|token| is_restrict(token.text));
        // Compilers move `restrict` accesses across barriers, fences and atomics.
        let is_safe = !conduct.synchronises || read.access == BufferEffect::Reads;
        let role = match (read.form, read.data) {
            (Form::Unknown, _) => return Err(UNREAD),
            (Form::Pointer(Space::Global), _)
                if declarator.ty.is_pointer() && is_safe && !has_restrict =>
            {
                Role::RestrictedBuffer
            }
            (Form::Pointer(Space::Global), _) => Role::Buffer,
            (Form::Pointer(Space::Local), _) => Role::Local,
            (Form::Value, Data::Number(Number { scalar, lanes: 1 })) if !scalar.is_float() => {
                Role::Integer(scalar)
            }
            (Form::Value, _) => Role::Value,
            (Form::Pointer(Space::Constant) | Form::Image | Form::Sampler, _) => Role::Opaque,
        };
        let spell = |range: std::ops::Range<usize>| {
            range.map(|at| tokens.text(at)).collect::<Vec<_>>().join(" ")
        };
        let (before, after) =
            (spell(declared.tokens.start..name), spell(name + 1..declared.tokens.end));
        Ok(SplitParameter { before: before.into(), after: after.into(), role })
    }
}

/// Whether launches may leave something behind in the program itself.
pub(super) fn has_state(unit: &Unit) -> bool {
    let is_lasting = |at: usize| {
        let is_constant = |at| unit.tokens.text(at).trim_start_matches('_') == "constant";
        // A pointer to constants may itself be a variable.
        let is_table = || {
            let end = unit.tokens.find(at..unit.tokens.all.len(), |text| matches!(text, "=" | ";"));
            (at - 1..end).any(is_constant) && (at..end).all(|at| unit.tokens.text(at) != "*")
        };
        matches!(unit.tokens.text(at), "static" | "extern") && !is_table()
    };
    unit.has_variables
        || unit.functions.iter().any(|function| function.body.clone().any(is_lasting))
}

fn is_restrict(word: &str) -> bool {
    word.trim_matches('_') == "restrict"
}

/// A pointer to such memory is an ordinary variable, unless it lies there itself.
fn needs_a_kernel(ty: &Type) -> bool {
    matches!(ty.element().space, Some(Space::Local | Space::Constant))
}
