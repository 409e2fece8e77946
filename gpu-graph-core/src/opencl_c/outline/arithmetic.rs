//! What is known of a value, and which operations on it leave a compiler a choice.
//!
//! Without relaxed options a compiler must keep every value, with two exceptions. It may make one
//! instruction of a product and a sum, and it may work out a function of constants itself. Within one
//! expression, clang settles the first before it optimises anything, and so in every build alike,
//! unless it comes to know both factors.

use crate::opencl_c::built_ins::is_one_of;
use crate::opencl_c::types::{Number, Scalar, Shape, Space, Type};
use crate::wrapping::Rounding;

/// They only choose among their arguments, or change a sign.
const CHOOSERS: &str =
    "fabs fmin fmax min max clamp select bitselect copysign shuffle shuffle2 maxmag minmag";
const EXACT: &str = "fma mad floor ceil trunc rint round sign step";
const INTEGRAL: &str = "abs abs_diff clz ctz popcount mul24 mad24 mul_hi mad_hi rotate hadd rhadd \
    add_sat sub_sat mad_sat upsample any all signbit ilogb barrier mem_fence printf prefetch";
/// They are sums of products, in the driver's own words.
const SUMS: &str = "dot cross mix smoothstep length distance normalize fast_length fast_distance \
    fast_normalize fdim";

#[derive(Clone, Debug, Default)]
pub(super) struct TypedValue<'a> {
    pub ty: Type<'a>,
    pub history: History,
    /// Whether it is the very result of a `*`, with at most brackets around it.
    pub is_bare_product: bool,
    /// Whether zero is all that a compiler may know it to be, as with a sum that starts there.
    /// Only copies and conversions keep this.
    pub is_zero_if_known: bool,
}

/// How a value may have come about. It is all that a variable remembers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct History {
    /// Its last operation may be a floating-point multiplication.
    pub is_product: bool,
    pub known: Known,
}

/// When a compiler may know a value.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Known {
    #[default]
    Never,
    /// In every build alike.
    Always,
    /// Perhaps once the kernel's integers are constants, and its loops unrolled.
    WithIntegers,
    /// Perhaps once `restrict` lets it follow a store to a load.
    WithRestrict,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Class {
    /// Pointers too.
    Integer,
    Unsure,
    Real(Number),
}

impl History {
    pub const CONSTANT: Self = Self { is_product: false, known: Known::Always };

    /// For a value that is one or the other.
    pub fn or(self, other: Self) -> Self {
        Self { is_product: self.is_product || other.is_product, known: self.known.max(other.known) }
    }
}

impl Known {
    /// For a value that is made from both.
    fn and(self, other: Self) -> Self {
        if self.min(other) == Self::Never { Self::Never } else { self.max(other) }
    }
}

pub(super) fn number<'a>(scalar: Scalar, lanes: u8) -> Type<'a> {
    Type::of(Shape::Number(Number { scalar, lanes }))
}

impl<'a> TypedValue<'a> {
    pub fn new(ty: Type<'a>, mut history: History) -> Self {
        let mut value = Self { ty, history, ..Self::default() };
        if value.class() == Class::Integer && history.known != Known::Always {
            history = History { is_product: false, known: history.known.max(Known::WithIntegers) };
            value.history = history;
        }
        value
    }

    pub fn integer() -> Self {
        Self::new(number(Scalar::Int, 1), History::default())
    }

    pub fn literal(text: &str) -> Self {
        let text = text.to_lowercase();
        let marks: &[char] = if text.starts_with("0x") { &['p'] } else { &['.', 'e'] };
        let scalar = match text.chars().last() {
            _ if !text.contains(marks) || text.ends_with(['\'', '"']) => Scalar::Int,
            Some('f') => Scalar::Float,
            Some('h') => Scalar::Half,
            _ => Scalar::Double,
        };
        let is_zero_if_known = text.trim_end_matches('f').chars().all(|it| matches!(it, '0' | '.'));
        Self { is_zero_if_known, ..Self::new(number(scalar, 1), History::CONSTANT) }
    }

    /// A constant of the host's or the driver's, which may be of any type.
    pub fn named_constant() -> Self {
        Self::new(Type::default(), History::CONSTANT)
    }

    /// What a variable or a buffer gives back. Any integer may become a constant.
    pub fn loaded(ty: Type<'a>, history: History, is_zero_if_known: bool) -> Self {
        let value = Self::new(ty, history);
        let is_real = matches!(value.class(), Class::Real(_));
        Self { is_zero_if_known: is_zero_if_known && is_real, ..value }
    }

    /// The same, once something stands between it and the next operation.
    pub fn veiled(self) -> Self {
        Self { is_bare_product: false, is_zero_if_known: false, ..self }
    }

    /// For a value that is one or the other.
    pub fn or(self, other: Self) -> Self {
        let history = self.history.or(other.history);
        let known =
            if history.known == Known::Always { Known::WithIntegers } else { history.known };
        // A generic pointer beside a `__local` one makes the result generic.
        let is_mixed = self.points_to_local_memory() != other.points_to_local_memory();
        let ty = if is_mixed { Type::default() } else { wider(&self, &other) };
        Self::new(ty, History { known, ..history })
    }

    pub fn points_to_local_memory(&self) -> bool {
        self.ty.target().is_some_and(|target| target.element().space == Some(Space::Local))
    }

    fn class(&self) -> Class {
        match self.ty.shape {
            _ if self.ty.alignment.unknown => Class::Unsure,
            Shape::Number(number) if number.scalar.is_float() => Class::Real(number),
            Shape::Number(_) | Shape::Size | Shape::Pointer(_) | Shape::Array(..) => Class::Integer,
            _ => Class::Unsure,
        }
    }
}

/// The type that arithmetic on both has.
fn wider<'a>(a: &TypedValue<'a>, b: &TypedValue<'a>) -> Type<'a> {
    match (a.class(), b.class()) {
        _ if a.ty.target().is_some() => a.ty.clone(),
        _ if b.ty.target().is_some() => b.ty.clone(),
        (Class::Real(x), Class::Real(y)) if (y.lanes, y.size()) > (x.lanes, x.size()) => {
            b.ty.clone()
        }
        (Class::Real(_), _) | (Class::Unsure, Class::Unsure | Class::Integer) => a.ty.clone(),
        _ => b.ty.clone(),
    }
}

/// Applies operations, and notes each choice that they leave.
#[derive(Default)]
pub(super) struct Arithmetic {
    pub rounding: Rounding,
    /// A subscript is an integer, so in one a value of unknown type is taken for an integer too.
    pub is_in_subscript: bool,
}

impl Arithmetic {
    pub fn binary<'a>(
        &mut self,
        operator: &str,
        a: TypedValue<'a>,
        b: TypedValue<'a>,
    ) -> TypedValue<'a> {
        if a.ty.target().is_some() && b.ty.target().is_some() {
            return TypedValue::integer();
        }
        let known = a.history.known.and(b.history.known);
        let mut result = TypedValue::new(wider(&a, &b), History { is_product: false, known });
        let may_be_real = match result.class() {
            Class::Integer => false,
            Class::Unsure => !self.is_in_subscript && known != Known::Always,
            Class::Real(_) => known != Known::Always,
        };
        match operator {
            "*" if may_be_real => {
                // A factor that turns out to be 1 leaves the product before it bare.
                [(&a, &b), (&b, &a)]
                    .into_iter()
                    .filter(|(product, _)| product.history.is_product)
                    .for_each(|(_, factor)| self.note_folding(factor));
                (result.history.is_product, result.is_bare_product) = (true, true);
                self.rounding.multiplies = true;
            }
            // A GPU divides by multiplying with a reciprocal.
            "/" if may_be_real => {
                self.note_folding(&b);
                (result.history.is_product, self.rounding.multiplies) = (true, true);
            }
            "+" | "-" if may_be_real => {
                let is_settled = |product: &TypedValue, other: &TypedValue| {
                    let is_sure =
                        other.class() != Class::Unsure || other.history.known == Known::Always;
                    let is_real = matches!(result.class(), Class::Real(_));
                    product.is_bare_product
                        && product.class() == result.class()
                        && is_real
                        && is_sure
                };
                // A product of constants is rounded by itself, and then added.
                [&a, &b]
                    .into_iter()
                    .filter(|it| it.history.is_product)
                    .for_each(|it| self.note_folding(it));
                let has_product = a.history.is_product || b.history.is_product;
                self.rounding.contracts |=
                    has_product && !is_settled(&a, &b) && !is_settled(&b, &a);
            }
            "*" | "/" | "+" | "-" => {}
            _ => return TypedValue::new(number(Scalar::Int, 1), result.history),
        }
        result
    }

    /// For one of OpenCL's functions that takes no pointer to store through.
    pub fn built_in<'a>(&mut self, name: &str, arguments: Vec<TypedValue<'a>>) -> TypedValue<'a> {
        let all = arguments.iter().cloned().reduce(TypedValue::or).unwrap_or_default();
        let converted = name.strip_prefix("convert_").or(name.strip_prefix("as_"));
        let is_integral =
            ["get_", "is", "atom", "write_", "vstore"].iter().any(|p| name.starts_with(p));
        if let Some(target) = converted.and_then(|rest| Number::named(rest.split('_').next()?)) {
            let ty = number(target.scalar, target.lanes);
            // A float that goes through an integer's bits is still the same value.
            if name.starts_with("as_") {
                TypedValue { ty, ..all.veiled() }
            } else {
                self.convert(all, ty)
            }
        } else if is_integral || is_one_of(name, INTEGRAL) {
            TypedValue::integer()
        } else if is_one_of(name, CHOOSERS) || all.class() == Class::Integer {
            all.veiled()
        } else if is_one_of(name, EXACT) {
            self.rounding.multiplies |= matches!(name, "fma" | "mad");
            if let ("mad", [a, b, _]) = (name, &arguments[..]) {
                let product = self.binary("*", a.clone(), b.clone());
                self.note_folding(&product);
            }
            TypedValue::new(all.ty, History { is_product: false, ..all.history })
        } else if name.starts_with("read_image") {
            let scalar = if name.ends_with('f') { Scalar::Float } else { Scalar::Int };
            TypedValue::new(number(scalar, 4), History::default())
        } else {
            let is_root = matches!(name, "sqrt");
            self.rounding.approximates |= !is_root;
            self.rounding.contracts |=
                is_one_of(name, SUMS) || (all.history.is_product && !is_root);
            // The root of zero is zero, whoever works it out.
            if !(is_root && all.is_zero_if_known) {
                arguments.iter().for_each(|argument| self.note_folding(argument));
            }
            TypedValue::new(all.ty, History { is_product: true, ..all.history })
        }
    }

    /// A compiler makes nonsense of a constant that does not fit its integer, where a device does not.
    pub fn convert<'a>(&mut self, value: TypedValue<'a>, ty: Type<'a>) -> TypedValue<'a> {
        let converted = TypedValue::new(ty, value.history);
        if matches!(value.class(), Class::Real(_)) && converted.class() == Class::Integer {
            self.note_folding(&value);
        }
        TypedValue { is_zero_if_known: value.is_zero_if_known, ..converted }
    }

    fn note_folding(&mut self, operand: &TypedValue) {
        self.rounding.folds |= operand.history.known >= Known::WithIntegers;
        self.rounding.forwards |= operand.history.known == Known::WithRestrict;
    }
}
