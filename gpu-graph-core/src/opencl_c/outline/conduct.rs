//! Finds what a kernel and its helpers do, by the words that they use.

use super::Obstacle;
use crate::opencl_c::built_ins::{is_built_in_function, is_one_of};
use crate::opencl_c::lexer::Standing;
use crate::opencl_c::preprocess::Ending;
use crate::opencl_c::types::{Shape, Type};
use crate::opencl_c::unit::Unit;
use crate::wrapping::{Conduct, Sight};

/// They stand in front of a bracket, and call nothing.
const KEYWORDS: &str = "if else for while do switch case return sizeof vec_step __attribute__ \
    __typeof__ typeof _Alignof __alignof__ __builtin_expect";

/// Also returns the kernel and the functions that it may call.
pub(super) fn of(
    unit: &Unit,
    ending: &Ending,
    kernel: usize,
) -> Result<(Conduct, Vec<usize>), Obstacle> {
    let (mut conduct, mut functions, mut next) = (Conduct::default(), vec![kernel], 0);
    while let Some(&index) = functions.get(next) {
        let function = &unit.functions[index];
        if function.mystery.is_some() || function.has_blocks || unit.tokens.is_exhausted() {
            return Err("could not be read in full");
        } else if function.is_kernel && index != kernel {
            return Err("calls another kernel");
        }
        for at in (function.name + 1..function.body.end).filter(|&at| unit.tokens.is_identifier(at))
        {
            let callees = unit.by_name.get(unit.tokens.text(at)).into_iter().flatten();
            for &callee in callees.filter(|_| !function.variables.named_at.contains_key(&at)) {
                let is_called =
                    !unit.functions[callee].is_kernel || unit.tokens.text(at + 1) == "(";
                functions.extend((is_called && !functions.contains(&callee)).then_some(callee));
            }
            let is_question = unit.tokens.text(at).starts_with("get_");
            if is_question && ending.detached_names.contains(&unit.tokens.all[at].symbol) {
                return Err(
                    "has a macro or a directive between a work-item function and its bracket",
                );
            }
            note_word(unit, at, index == kernel, &mut conduct)?;
        }
        let sizes = function
            .variables
            .all
            .iter()
            .map(|variable| private_bytes(&unit.names.complete(&variable.ty)));
        conduct.private_bytes = sizes.fold(conduct.private_bytes, usize::saturating_add);
        next += 1;
    }
    Ok((conduct, functions))
}

/// Other variables are a few registers.
fn private_bytes(ty: &Type) -> usize {
    const IF_UNKNOWN: usize = 64 << 10;
    match ty.shape {
        Shape::Array(..) | Shape::Record(_) => ty.layout().map_or(IF_UNKNOWN, |layout| layout.size),
        _ => 0,
    }
}

/// Whether the word is about memory that work-items change under each other's eyes.
pub(super) fn is_shared(word: &str) -> bool {
    word.trim_matches('_') == "volatile" || word.starts_with("atomic_") || word.starts_with("atom_")
}

pub(super) fn is_barrier(word: &str) -> bool {
    matches!(word, "barrier" | "work_group_barrier")
}

fn note_word(unit: &Unit, at: usize, is_own: bool, conduct: &mut Conduct) -> Result<(), Obstacle> {
    let (token, word) = (&unit.tokens.all[at], unit.tokens.text(at));
    let is_call = unit.tokens.text(at + 1) == "(";
    let sight = match word {
        _ if token.standing == Standing::Guessed && word != "__LINE__" => {
            return Err("depends on a pasted constant");
        }
        "__func__" | "__FUNCTION__" | "__PRETTY_FUNCTION__" => return Err("uses its own name"),
        "asm" | "__asm" | "__asm__" => return Err("has inline assembly"),
        _ if word.starts_with("get_") && is_built_in_function(word) => {
            // In brackets, its name would escape a wrapper's macro.
            is_call.then_some(()).ok_or("names a work-item function without calling it")?;
            return note_question(unit, at, is_own, conduct);
        }
        _ if is_barrier(word) => Sight::Cooperation,
        _ if is_call
            && (word.contains("_group_") || word == "enqueue_kernel")
            && !unit.by_name.contains_key(word) =>
        {
            return Err("uses a function of its work-group or sub-group");
        }
        _ if is_call && !is_known(unit, at) => {
            return Err("calls a function that is neither its program's nor OpenCL's");
        }
        _ => Sight::Blind,
    };
    conduct.sight = conduct.sight.max(sight);
    conduct.has_loops |= matches!(word, "for" | "while" | "goto");
    conduct.has_atomics |= is_shared(word);
    conduct.synchronises |=
        sight == Sight::Cooperation || is_shared(word) || word.ends_with("mem_fence");
    Ok(())
}

fn is_known(unit: &Unit, at: usize) -> bool {
    let (tokens, word) = (&unit.tokens, unit.tokens.text(at));
    let attribute = tokens.enclosing(at).and_then(|inner| tokens.enclosing(inner));
    is_one_of(word, KEYWORDS)
        || is_built_in_function(word)
        || unit.by_name.contains_key(word)
        || unit.names.starts_type(word)
        || attribute.is_some_and(|open| tokens.before(open) == "__attribute__")
}

fn note_question(
    unit: &Unit,
    at: usize,
    is_own: bool,
    conduct: &mut Conduct,
) -> Result<(), Obstacle> {
    let word = unit.tokens.text(at);
    if unit.by_name.contains_key(word) {
        return Err("is in a program that defines a work-item function");
    }
    let sight = match word {
        _ if word.starts_with("get_image_")
            || matches!(word, "get_global_offset" | "get_fence") =>
        {
            return Ok(());
        }
        "get_global_id" | "get_work_dim" => Sight::Blind,
        "get_global_size" if is_own => Sight::Blind,
        "get_global_size" | "get_local_id" | "get_local_size" | "get_group_id"
        | "get_num_groups" => Sight::Shape,
        _ => return Err("asks for a linear id or for its sub-group"),
    };
    conduct.sight = conduct.sight.max(sight);
    conduct.asks_size |= word == "get_global_size";
    // Along an axis with one work-item, the id is known too.
    conduct.asks_group_size |=
        word == "get_local_size" || (word == "get_local_id" && unit.tokens.text(at + 2) != "0");
    conduct.helpers_ask_place |= !is_own;
    conduct.helpers_ask_beyond_group |=
        !is_own && !matches!(word, "get_local_id" | "get_local_size");
    Ok(())
}
