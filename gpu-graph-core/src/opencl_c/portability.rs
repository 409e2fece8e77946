//! Decides whether a kernel's preprocessed body means the same in a copy at the end of the program,
//! next to the bodies of other kernels.
//!
//! This rests on the driver having preprocessed the program as the reader did. The embedded text
//! checks what it can of that, and nothing is copied that depends on the rest.

use super::built_ins::{is_built_in_function, is_one_of};
use super::elementwise::FusionObstacle;
use super::lexer::Standing;
use super::options::Options;
use super::preprocess::Ending;
use super::types::{Packing, Space, Type};
use super::unit::{Function, Unit};

/// These tell code where it stands.
const POSITIONS: &str = "__func__ __FUNCTION__ __PRETTY_FUNCTION__ __FILE__ __FILE_NAME__ \
    __builtin_LINE __builtin_COLUMN __builtin_FILE __builtin_FUNCTION __DATE__ __TIME__";
const ASKS_POSITION: FusionObstacle = "depends on `__LINE__`, a pasted constant or their like";
const USES_LOCAL: FusionObstacle = "uses `__local` memory";

pub(super) struct Portability<'u, 't, 'a> {
    unit: &'u Unit<'t, 'a>,
    ending: &'u Ending,
    relaxes_floats: bool,
}

impl<'u, 't, 'a> Portability<'u, 't, 'a> {
    pub fn new(unit: &'u Unit<'t, 'a>, ending: &'u Ending, options: &Options) -> Self {
        Self { unit, ending, relaxes_floats: options.relaxes_floats() }
    }

    pub fn check_program(&self) -> Result<(), FusionObstacle> {
        // Fused kernels are built as a program of their own, which would have its own variables.
        if self.unit.has_variables {
            Err("is in a program with variables")
        } else if self.relaxes_floats && self.unit.names_floats {
            // The compiler could merge one stage's arithmetic with the next one's, and nothing in
            // OpenCL C makes every driver round in between.
            Err("is built with relaxed floating-point rules, under which a fused kernel need not \
                 round what it stores")
        } else if self.ending.is_under_pragma {
            Err("is in a program with `FP_CONTRACT` or another pragma that may change its results")
        } else if self.ending.follows_a_guess {
            Err(ASKS_POSITION)
        } else if self.ending.redefines_work_item_words {
            Err("is in a program that redefines `size_t` or a work-item function")
        } else {
            Ok(())
        }
    }

    pub fn check_kernel(&self, function: &Function) -> Result<(), FusionObstacle> {
        // A typedef hides the keyword.
        if function.variables.all.iter().any(|variable| leads_to_local(&variable.ty)) {
            return Err(USES_LOCAL);
        }
        (function.name + 1..function.body.end)
            .chain(function.heading.start..function.name)
            .try_for_each(|at| self.check_token(function, at))
    }

    pub fn check_token(&self, function: &Function, at: usize) -> Result<(), FusionObstacle> {
        let token = &self.unit.tokens.all[at];
        let is_in_heading = at < function.heading.end;
        Err(match token.text.trim_start_matches('_') {
            _ if token.standing == Standing::Guessed => ASKS_POSITION,
            _ if !token.is_identifier() => return Ok(()),
            "local" => USES_LOCAL,
            "attribute__" | "attribute" | "kernel_exec"
                if is_in_heading && token.text != "attribute" =>
            {
                "has an attribute"
            }
            "constant" if !is_in_heading => "declares lasting variables",
            "struct" | "union" if self.is_packed_otherwise(at) => "is under `#pragma pack`",
            _ if token.text.starts_with("__") && is_one_of(token.text, POSITIONS) => ASKS_POSITION,
            _ if self.ending.changed_macros.contains(&token.symbol) => {
                "uses a name that is a macro elsewhere in its program"
            }
            _ if self.gains_overload_after(function, token.text) => {
                "calls a function that is overloaded further down"
            }
            _ => return Ok(()),
        })
    }

    fn is_packed_otherwise(&self, keyword: usize) -> bool {
        let (tokens, packing) = (&self.unit.tokens, self.unit.tokens.all[keyword].packing);
        let only_names_a_type =
            tokens.is_identifier(keyword + 1) && !matches!(tokens.text(keyword + 2), "{" | "(");
        !only_names_a_type && (packing != self.ending.packing || packing == Packing::Unknown)
    }

    fn gains_overload_after(&self, function: &Function, name: &str) -> bool {
        let Some(overloads @ [.., last]) = self.unit.by_name.get(name).map(Vec::as_slice) else {
            return false;
        };
        self.unit.functions[*last].name > function.name
            && (overloads.len() > 1 || is_built_in_function(name))
    }
}

fn leads_to_local(ty: &Type) -> bool {
    ty.space == Some(Space::Local) || ty.target().is_some_and(|target| leads_to_local(&target))
}
