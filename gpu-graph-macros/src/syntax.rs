//! A graph as it was written.

#![allow(clippy::large_enum_variant, reason = "each is built once, and then only borrowed")]

use std::path::PathBuf;

use gpu_graph_core::opencl_c::{ImageKind, Number};
use proc_macro2::{Span, TokenStream};
use syn::{
    Attribute, Block, Expr, GenericArgument, Ident, LitStr, Pat, Path, PathArguments, Token, Type,
    Visibility,
};

use crate::tokens::{as_name, bare, bare_type, name_of};

pub struct Graph {
    pub attributes: Vec<Attribute>,
    pub visibility: Visibility,
    pub unsafety: Option<Token![unsafe]>,
    pub name: Ident,
    pub types: Vec<TypeParameter>,
    pub parameters: Vec<Parameter>,
    pub results: Vec<Output>,
    pub body: Vec<Statement>,
    /// All of the above, unparsed.
    pub tokens: TokenStream,
}

/// `REAL in [f32, f64]`.
pub struct TypeParameter {
    pub name: Ident,
    pub types: Vec<ListedType>,
    /// In an instance of the graph, the place of the type that stands wherever the name stood.
    pub chosen: Option<usize>,
}

pub struct ListedType {
    pub path: Path,
    pub number: Number,
}

pub struct Parameter {
    pub name: Ident,
    pub passing: Passing,
}

pub enum Passing {
    Value {
        ty: Type,
        mutability: Option<Token![mut]>,
    },
    Slice(Array),
    HostBuffer {
        ty: Type,
        array: Array,
    },
    /// A `Buffer` or an image.
    Resident {
        ty: Type,
        array: Array,
        is_mut: bool,
    },
    /// `Option<&Buffer<T>>` and its like.
    Optional {
        ty: Type,
        array: Array,
        is_mut: bool,
    },
    /// A list or a struct of buffers, which is the `target` of the reference.
    Group {
        ty: Type,
        target: Type,
        is_mut: bool,
    },
    Event(Type),
}

/// `[T; n]`, or an image such as `image2d[P; w, h]`.
#[derive(Clone)]
pub struct Array {
    pub element: Type,
    /// `None` for a buffer.
    pub image: Option<ImageKind>,
    /// Empty where they are left open.
    pub sizes: Vec<Expr>,
}

pub struct Output {
    pub attributes: Vec<Attribute>,
    pub name: Ident,
    pub content: Content,
}

pub enum Content {
    Array(Array),
    /// A `Buffer` or an image, of this type.
    Resident(Type, Array),
    Value(Type),
}

pub enum Statement {
    Kernels(Kernels),
    Const(Const),
    Require(Expr),
    Scratch(Ident, Array),
    List(List),
    Stage(Stage),
    Rust(Rust),
    /// A loop, a bare block, the branches of an `if` or the arms of a `match`.
    Control(Vec<Branch>),
}

/// `let name: [entry for .. in ..];`
pub struct List {
    pub name: Ident,
    pub entry: Array,
    /// From `for` on.
    pub heading: TokenStream,
    pub binds: Pat,
}

pub struct Kernels {
    pub unsafety: Token![unsafe],
    pub origin: Origin,
    pub options: Option<Text>,
    /// The text constant that has more of them.
    pub late_options: Option<Ident>,
    /// After `as`.
    pub name: Option<Ident>,
}

pub enum Origin {
    /// With its path.
    File(Text),
    Inline(Text),
    /// `source` is a text constant.
    Runtime {
        source: Ident,
        prototypes: Text,
    },
}

/// A string, with the macros that made it carried out.
pub struct Text {
    pub literal: LitStr,
    /// The file that it is, if it is just an `include_str!`.
    pub file: Option<String>,
    pub inputs: Vec<Input>,
}

/// What the crate must be rebuilt for when it changes.
pub enum Input {
    File { name: String, path: PathBuf },
    Variable(String),
}

pub struct Const {
    pub name: Ident,
    pub ty: Type,
    /// Without one, it is a parameter of `new`.
    pub value: Option<Expr>,
}

/// A statement that is Rust's alone.
pub struct Rust {
    pub tokens: TokenStream,
    pub binds: Option<Pat>,
    /// Set if it calls a function, which may be meant as a stage.
    pub call: Option<(Ident, Vec<Expr>)>,
    pub uses_value: bool,
}

pub struct Branch {
    /// All that comes before its block.
    pub heading: TokenStream,
    pub binds: Vec<Pat>,
    /// For a branch of an `if` or an arm: it is taken if all these hold, and no earlier one is.
    pub tests: Option<Vec<Expr>>,
    pub is_loop: bool,
    pub body: Vec<Statement>,
}

pub struct Stage {
    pub label: Option<Ident>,
    pub work: StageKind,
    pub after: Vec<Ident>,
    /// Of the word that names its work.
    pub span: Span,
}

pub enum StageKind {
    Kernel(Launch),
    Fill(Part, Expr),
    Copy(Part, Part),
    Swap(Part, Part),
    Host {
        parts: Vec<Part>,
        code: Block,
        target: Option<Target>,
    },
    Raw {
        raw: Raw,
        parts: Vec<Part>,
        code: Block,
    },
    Subgraph {
        unsafety: Option<Token![unsafe]>,
        path: Path,
        constants: Vec<TokenStream>,
        arguments: Vec<Part>,
    },
}

/// Where a value that is read back goes.
pub struct Target {
    /// Such as `let v: f32 =` or `v +=`.
    pub tokens: TokenStream,
    pub name: Option<Ident>,
    pub binds: Option<Pat>,
}

pub struct Launch {
    /// The `fast` of `fast::k`.
    pub program: Option<Ident>,
    /// With a program, it may instead be Rust that calls a function in a module's table.
    pub as_rust: Option<Rust>,
    pub kernel: Ident,
    /// Where the ids of each dimension start, unless that is at zero, and where they end.
    pub origin: Vec<Option<Expr>>,
    pub global: Vec<Expr>,
    pub local: Vec<Expr>,
    pub arguments: Vec<Argument>,
    pub parentheses: Span,
}

pub enum Argument {
    Local { keyword: Ident, element: Type, count: Expr },
    Other(Part),
}

/// An expression, taken apart as if it stood for a buffer: `&mut base[start..end] as _`.
pub struct Part {
    pub written: Expr,
    /// Whether a borrow is mutable.
    pub borrow: Option<bool>,
    pub base: Expr,
    /// What `base` is.
    pub whole: Whole,
    pub start: Option<Expr>,
    pub end: Option<Expr>,
    pub is_cast: bool,
}

pub enum Whole {
    Name(Ident),
    /// `None`.
    Null,
    Some(Box<Part>),
    /// An `if` with its two arms.
    Choice(Expr, Box<[Part; 2]>),
    Other,
}

impl Rust {
    /// The buffer and the sizes, if it looks like `resize(t, n)`.
    pub fn as_resize(&self) -> Option<(&Expr, &[Expr])> {
        let (name, arguments) = self.call.as_ref()?;
        arguments.split_first().filter(|_| name == "resize" && !self.uses_value)
    }
}

impl Part {
    pub fn has_range(&self) -> bool {
        self.start.is_some() || self.end.is_some()
    }

    /// Whether it is `if c { a } else { b }` with no borrow, range or cast, which is plain Rust.
    pub fn is_plain_choice(&self) -> bool {
        let is_plain = |part: &Self| part.borrow.is_none() && !part.is_cast && !part.has_range();
        let is_value =
            |arm: &Self| matches!(arm.whole, Whole::Name(_) | Whole::Other) && is_plain(arm);
        let Whole::Choice(_, arms) = &self.whole else { return false };
        is_plain(self) && arms.iter().all(|arm| is_value(arm) || arm.is_plain_choice())
    }

    /// What the code of a stage calls it: `x` for `x[i]`, and `w` for `m.w`.
    pub fn name(&self) -> Option<&Ident> {
        let mut place = &self.base;
        while let Expr::Index(entry) = bare(place) {
            place = &entry.expr;
        }
        match bare(place) {
            Expr::Field(syn::ExprField { member: syn::Member::Named(name), .. }) => Some(name),
            other => as_name(other).filter(|_| !matches!(self.whole, Whole::Null)),
        }
    }
}

impl Whole {
    pub fn inner(&self) -> &[Part] {
        match self {
            Self::Some(part) => std::slice::from_ref(part),
            Self::Choice(_, arms) => &arms[..],
            Self::Name(_) | Self::Null | Self::Other => &[],
        }
    }
}

impl Content {
    pub fn array(&self) -> Option<&Array> {
        match self {
            Self::Array(array) | Self::Resident(_, array) => Some(array),
            Self::Value(_) => None,
        }
    }
}

impl TypeParameter {
    /// Its name in the case of a trait's: `Real` for `REAL`.
    pub fn word(&self) -> String {
        let name = name_of(&self.name);
        let is_all_capitals = !name.contains(char::is_lowercase);
        let letters = name.split('_').flat_map(|part| part.chars().enumerate());
        let each = letters.map(|(place, letter)| match place {
            0 => letter.to_ascii_uppercase(),
            _ if is_all_capitals => letter.to_ascii_lowercase(),
            _ => letter,
        });
        each.collect()
    }
}

impl Kernels {
    /// The text constant that has the source.
    pub fn late_source(&self) -> Option<&Ident> {
        match &self.origin {
            Origin::Runtime { source, .. } => Some(source),
            Origin::File(_) | Origin::Inline(_) => None,
        }
    }

    /// Whether `new` has text for it, and so must read it again.
    pub fn is_late(&self) -> bool {
        self.late_source().is_some() || self.late_options.is_some()
    }
}

impl Origin {
    pub fn text(&self) -> &Text {
        let (Self::File(text) | Self::Inline(text) | Self::Runtime { prototypes: text, .. }) = self;
        text
    }
}

impl Const {
    /// Whether it is a `&str`. That is source or options, and no macro of the kernels.
    pub fn is_text(&self) -> bool {
        let Type::Reference(borrow) = bare_type(&self.ty) else { return false };
        matches!(bare_type(&borrow.elem), Type::Path(target) if target.path.is_ident("str"))
    }

    /// The `T` of an `Option<T>`.
    pub fn optional_type(&self) -> Option<&Type> {
        let Type::Path(ty) = bare_type(&self.ty) else { return None };
        let last = ty.path.segments.last().filter(|last| last.ident == "Option")?;
        let PathArguments::AngleBracketed(arguments) = &last.arguments else { return None };
        let GenericArgument::Type(inner) = arguments.args.first()? else { return None };
        Some(inner)
    }
}

impl Graph {
    pub fn programs(&self) -> impl Iterator<Item = &Kernels> {
        self.body.iter().filter_map(|statement| match statement {
            Statement::Kernels(kernels) => Some(kernels),
            _ => None,
        })
    }

    /// Whether `new` takes code, which only its caller can vouch for.
    pub fn takes_text(&self) -> bool {
        self.constants().any(|constant| constant.value.is_none() && constant.is_text())
    }

    /// The type that each parameter has in this instance.
    pub fn chosen_types(&self) -> impl Iterator<Item = (&Ident, &ListedType)> {
        self.types.iter().filter_map(|it| Some((&it.name, &it.types[it.chosen?])))
    }

    pub fn constants(&self) -> impl Iterator<Item = &Const> {
        self.body.iter().filter_map(|statement| match statement {
            Statement::Const(constant) => Some(constant),
            _ => None,
        })
    }
}

impl Passing {
    /// That of a parameter that is one buffer or image.
    pub fn array(&self) -> Option<&Array> {
        match self {
            Self::Slice(array) | Self::HostBuffer { array, .. } | Self::Resident { array, .. } => {
                Some(array)
            }
            Self::Value { .. } | Self::Optional { .. } | Self::Group { .. } | Self::Event(_) => {
                None
            }
        }
    }
}

/// How a `raw` or a `cuda` stage starts.
pub struct Raw {
    pub unsafety: Token![unsafe],
    /// The code's name for the queue, or the stream.
    pub queue: Ident,
    pub is_cuda: bool,
}
