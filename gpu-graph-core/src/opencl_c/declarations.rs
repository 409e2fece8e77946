//! C declarations: specifiers, declarators, attributes, and the named types they build up.

use std::collections::HashMap;
use std::mem;
use std::ops::Range;
use std::rc::Rc;

use super::brackets::Tokens;
use super::expression::constant;
use super::limits::NESTING;
use super::qualifiers::{attributes_at, is_qualifier, qualify};
use super::types::{Alignment, Number, Record, Scalar, Shape, Type};

/// What comes before the declarators: `static global const float`.
#[derive(Clone, Debug, Default)]
pub(super) struct Specifiers<'a> {
    pub ty: Type<'a>,
    /// The type as a driver reports it: `uint`, `struct point`, or a typedef's name.
    pub type_name: String,
    pub is_typedef: bool,
    pub is_kernel: bool,
}

/// One declared name.
#[derive(Clone, Debug)]
pub(super) struct Declarator<'a> {
    /// The position of the name.
    pub name: Option<usize>,
    pub ty: Type<'a>,
    /// The bracket that opens a function's parameters.
    pub parameters: Option<usize>,
    /// The position after it.
    pub end: usize,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum TypeName<'a> {
    Typedef(&'a str),
    Tag(&'a str),
}

/// The type names in scope, and the parser that uses and extends them.
#[derive(Default)]
pub(super) struct Names<'a> {
    types: HashMap<TypeName<'a>, Type<'a>>,
    /// Where the scope of what is now declared ends, unless that is the whole program.
    scope_end: Option<usize>,
    /// Each local name, with the end of its scope and what it hides. Innermost last.
    local: Vec<(usize, TypeName<'a>, Option<Type<'a>>)>,
    /// By name, the type of each member that holds pointers in every struct that has it.
    pub pointer_members: HashMap<&'a str, Option<Type<'a>>>,
    /// Whether some struct could hold a pointer through which a buffer can be written.
    pub has_writable_pointer_member: bool,
    depth: usize,
}

impl<'a> Names<'a> {
    /// Whether a declaration or a cast can start with this word.
    pub fn starts_type(&self, word: &str) -> bool {
        is_qualifier(word)
            || built_in(word).is_some()
            || matches!(word, "struct" | "union" | "enum" | "signed" | "unsigned" | "typedef")
            || self.types.contains_key(&TypeName::Typedef(word))
    }

    /// Makes what is declared from now on last until `end`, or for good.
    pub fn set_scope(&mut self, end: Option<usize>) {
        self.scope_end = end;
    }

    /// Forgets the names whose scopes have ended at this position.
    pub fn advance_to(&mut self, at: usize) {
        while let Some((_, name, hidden)) = self.local.pop_if(|(end, ..)| *end <= at) {
            match hidden {
                Some(ty) => self.types.insert(name, ty),
                None => self.types.remove(&name),
            };
        }
    }

    fn define(&mut self, name: TypeName<'a>, ty: Type<'a>) {
        let hidden = self.types.insert(name, ty);
        self.local.extend(self.scope_end.map(|end| (end, name, hidden)));
    }

    /// Looks through a struct that was named before it was defined.
    pub fn complete(&self, ty: &Type<'a>) -> Type<'a> {
        let Shape::Forward(tag) = ty.shape else { return ty.clone() };
        let Type { shape, depth, is_enum, .. } =
            self.types.get(&TypeName::Tag(tag)).unwrap_or(ty).clone();
        Type { shape, depth, is_enum, ..ty.clone() }
    }

    /// Reads a declaration without its `;`, and remembers the types that it names.
    pub fn declaration(
        &mut self,
        tokens: &Tokens<'_, 'a>,
        range: Range<usize>,
    ) -> Option<(Specifiers<'a>, Vec<Declarator<'a>>)> {
        let (mut specifiers, start) = self.specifiers(tokens, range.clone())?;
        // These attributes are about what is declared, not about the items of an array.
        let Alignment { at_least, packed, .. } = &mut specifiers.ty.alignment;
        let asked = Alignment {
            at_least: mem::take(at_least),
            packed: mem::take(packed),
            ..Alignment::default()
        };
        let mut declarators = Vec::new();
        for part in tokens.split(start..range.end, ",") {
            let mut declarator = self.declarator(tokens, part.clone(), specifiers.ty.clone())?;
            declarator.ty.alignment = declarator.ty.alignment.and(asked);
            match tokens.text(declarator.end) {
                _ if declarator.end == part.end => {}
                "=" => {}
                // A bit-field.
                ":" => declarator.ty.alignment.unknown = true,
                _ => return None,
            }
            if let (true, Some(name)) = (specifiers.is_typedef, declarator.name) {
                let alignment = declarator.ty.alignment.of_typedef();
                let ty = Type { alignment, ..declarator.ty.clone() };
                self.define(TypeName::Typedef(tokens.text(name)), ty);
            }
            declarators.push(declarator);
        }
        Some((specifiers, declarators))
    }

    fn specifiers(
        &mut self,
        tokens: &Tokens<'_, 'a>,
        range: Range<usize>,
    ) -> Option<(Specifiers<'a>, usize)> {
        let (mut found, mut qualifiers) = (Specifiers::default(), Type::default());
        let (mut base, mut integer_words) = (None, Vec::new());
        let mut at = range.start;
        while at < range.end && tokens.is_identifier(at) {
            let word = tokens.text(at);
            match word {
                // A statement may start with an attribute too.
                "do" | "for" | "while" | "if" | "switch" | "return" | "goto" => return None,
                "typedef" => found.is_typedef = true,
                "kernel" | "__kernel" => found.is_kernel = true,
                "kernel_exec" | "__kernel_exec" => {
                    found.is_kernel = true;
                    at = tokens.partner(at + 1)?;
                }
                "signed" | "unsigned" | "char" | "short" | "int" | "long" => {
                    integer_words.push(word)
                }
                "struct" | "union" | "enum" => {
                    let (ty, name, end) = self.tagged(tokens, at)?;
                    (base, found.type_name, at) = (Some(ty), name, end);
                    continue;
                }
                _ if is_qualifier(word) => {
                    at = qualify(tokens, at, &mut qualifiers);
                    continue;
                }
                _ if base.is_some() || !integer_words.is_empty() => break,
                _ => {
                    let known = self.types.get(&TypeName::Typedef(word)).cloned();
                    base = Some(known.or_else(|| built_in(word).map(Type::of)).unwrap_or_default());
                    found.type_name = word.into();
                }
            }
            at += 1;
        }
        if !integer_words.is_empty() {
            if base.is_some() {
                return None;
            }
            let (shape, name) = integer(&integer_words);
            (base, found.type_name) = (Some(Type::of(shape)), name);
        }
        let base = self.complete(&base?);
        found.ty = Type {
            is_const: base.is_const || qualifiers.is_const,
            space: base.space.or(qualifiers.space),
            writable: base.writable || qualifiers.writable,
            alignment: base.alignment.and(qualifiers.alignment),
            ..base
        };
        Some((found, at))
    }

    /// Reads `struct tag { .. }` and its like: the type, its name and the position after it.
    fn tagged(&mut self, tokens: &Tokens<'_, 'a>, at: usize) -> Option<(Type<'a>, String, usize)> {
        let (keyword, packing) = (tokens.text(at), tokens.all[at].packing);
        let stands_alone =
            matches!(tokens.before(at), "{" | "}" | ";") && tokens.text(at + 2) == ";";
        let mut attributes = Type::default();
        let mut at = attributes_at(tokens, at + 1, &mut attributes);
        let tag = if tokens.is_identifier(at) { tokens.text(at) } else { "" };
        at += usize::from(!tag.is_empty());
        let name = format!("{keyword} {tag}");
        if tokens.text(at) != "{" {
            // In a function, `struct tag;` or an unknown tag starts a new type, which no later
            // struct outside the function completes.
            let is_new = stands_alone || !self.types.contains_key(&TypeName::Tag(tag));
            if is_new && self.scope_end.is_some() {
                self.define(TypeName::Tag(tag), Type::default());
            }
            return Some((Type::of(Shape::Forward(tag)), name, at));
        }
        let body = tokens.inside(at)?;
        let end = attributes_at(tokens, body.end + 1, &mut attributes);
        let shape = if keyword == "enum" {
            enumeration(tokens, body, attributes.alignment)
        } else {
            let members = self.nested(|names| names.members(tokens, body));
            let record =
                |members| Record::new(members, keyword == "union", attributes.alignment, packing);
            members.map_or(Shape::Unknown, |members| Shape::Record(Rc::new(record(members))))
        };
        self.has_writable_pointer_member |= matches!(shape, Shape::Unknown);
        let ty = Type { is_enum: keyword == "enum", ..Type::of(shape) };
        self.define(TypeName::Tag(tag), ty.clone());
        Some((ty, name, end))
    }

    fn members(
        &mut self,
        tokens: &Tokens<'_, 'a>,
        body: Range<usize>,
    ) -> Option<Vec<(&'a str, Type<'a>)>> {
        let mut members = Vec::new();
        for range in tokens.split(body, ";").into_iter().filter(|range| !range.is_empty()) {
            let (specifiers, declarators) = self.declaration(tokens, range)?;
            // An anonymous struct or union, whose members belong to the outer one.
            if declarators.is_empty() && matches!(&*specifiers.type_name, "struct " | "union ") {
                members.push(("", specifiers.ty));
            }
            for Declarator { name, ty, .. } in declarators {
                let target = ty.element().target();
                let name = name.map_or("", |name| tokens.text(name));
                let known = self.pointer_members.entry(name).or_insert_with(|| Some(ty.clone()));
                known.take_if(|_| target.is_none());
                self.has_writable_pointer_member |= target.is_some_and(|ty| !ty.is_read_only());
                members.push((name, ty));
            }
        }
        Some(members)
    }

    fn declarator(
        &mut self,
        tokens: &Tokens<'_, 'a>,
        range: Range<usize>,
        mut ty: Type<'a>,
    ) -> Option<Declarator<'a>> {
        let mut at = range.start;
        while at < range.end {
            match tokens.text(at) {
                "*" => (ty, at) = (Type::of(Shape::Pointer(Rc::new(ty))), at + 1),
                word if is_qualifier(word) => at = qualify(tokens, at, &mut ty),
                _ => break,
            }
        }
        let name = (at < range.end && tokens.is_identifier(at)).then_some(at);
        let inner = (at < range.end && tokens.text(at) == "(").then(|| tokens.inside(at)).flatten();
        if name.is_some() || inner.is_some() {
            at = tokens.skip(at);
        }
        let mut suffixes = Vec::new();
        while at < range.end && matches!(tokens.text(at), "[" | "(") {
            suffixes.push((at, tokens.inside(at)?));
            at = tokens.skip(at);
        }
        let parameters = suffixes.first().map(|&(open, _)| open).filter(|&o| tokens.text(o) == "(");
        for (open, inside) in suffixes.into_iter().rev() {
            ty = Type::of(match tokens.text(open) {
                "[" => Shape::Array(Rc::new(ty), constant(tokens, inside)),
                _ => Shape::Function,
            });
        }
        let end = attributes_at(tokens, at, &mut ty);
        let Some(inner) = inner else { return Some(Declarator { name, ty, parameters, end }) };
        let declarator = self.nested(|names| names.declarator(tokens, inner.clone(), ty))?;
        let parameters = declarator.parameters.or(parameters);
        (declarator.end == inner.end).then_some(Declarator { parameters, end, ..declarator })
    }

    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        // These frames are large, and no real type comes near this depth.
        if self.depth == NESTING / 4 {
            return None;
        }
        self.depth += 1;
        let parsed = parse(self);
        self.depth -= 1;
        parsed
    }
}

fn built_in<'a>(word: &str) -> Option<Shape<'a>> {
    Some(match word {
        "void" => Shape::Void,
        "sampler_t" => Shape::Sampler,
        "size_t" | "ptrdiff_t" | "intptr_t" | "uintptr_t" => Shape::Size,
        "bool" | "event_t" => Shape::DeviceNumber,
        "image1d_t"
        | "image1d_array_t"
        | "image1d_buffer_t"
        | "image2d_t"
        | "image2d_array_t"
        | "image2d_depth_t"
        | "image2d_array_depth_t"
        | "image3d_t" => Shape::Image,
        _ => Shape::Number(Number::named(word.strip_prefix("atomic_").unwrap_or(word))?),
    })
}

/// The type that words such as `unsigned short int` mean, and its short name.
fn integer<'a>(words: &[&str]) -> (Shape<'a>, String) {
    let count = |word| words.iter().filter(|&&found| found == word).count();
    let stem = ["char", "short", "long"].into_iter().find(|&word| count(word) > 0);
    let name = format!("{}{}", if count("unsigned") > 0 { "u" } else { "" }, stem.unwrap_or("int"));
    let number = Number::named(&name).filter(|_| count("long") < 2);
    (number.map_or(Shape::DeviceNumber, Shape::Number), name)
}

/// An enum is as wide as an `int` unless it is packed or a value needs more.
fn enumeration<'a>(tokens: &Tokens, body: Range<usize>, alignment: Alignment) -> Shape<'a> {
    let fits = tokens.split(body, ",").into_iter().all(|item| {
        let start = item.start + 2 + usize::from(tokens.text(item.start + 2) == "-");
        start > item.end
            || constant(tokens, start..item.end).is_some_and(|v| v <= i32::MAX as usize)
    });
    if fits && !alignment.packed && !alignment.unknown {
        Shape::Number(Number { scalar: Scalar::Int, lanes: 1 })
    } else {
        Shape::DeviceNumber
    }
}
