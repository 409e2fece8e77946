//! How a graph's constants are spelled for its kernels.

use std::fmt;

/// What a `const` of a graph may be.
#[diagnostic::on_unimplemented(
    message = "a graph's `const` cannot be `{Self}`",
    note = "it becomes a macro of the kernels, so it must be an integer, `f32`, `f64` or `bool`"
)]
pub trait Constant: Copy + Send + Sync + 'static {
    /// As OpenCL C.
    fn spell(self) -> String;
}

macro_rules! constants {
    ($($($ty:ty)* => |$value:ident| $spelling:expr;)*) => {$($(
        #[diagnostic::do_not_recommend]
        impl Constant for $ty {
            fn spell(self) -> String {
                let $value = self;
                $spelling
            }
        }
    )*)*};
}

constants! {
    u8 u16 u32 u64 usize i8 i16 i32 i64 isize bool => |value| match value as i128 {
        value if value > i64::MAX.into() => format!("{value}UL"),
        value if value < 0 => format!("({} - 1)", value + 1),
        value => value.to_string(),
    };
    f32 => |value| spell_float(value, value.into(), "f");
    f64 => |value| spell_float(value, value, "");
}

fn spell_float(exact: impl fmt::Debug, value: f64, suffix: &str) -> String {
    match value {
        f64::INFINITY => "INFINITY".into(),
        f64::NEG_INFINITY => "(-INFINITY)".into(),
        _ if value.is_nan() => "NAN".into(),
        _ => format!("({exact:?}{suffix})"),
    }
}
