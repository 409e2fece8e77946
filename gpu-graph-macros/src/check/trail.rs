//! Proves that two picks never give the same buffer.
//!
//! Rust keeps the buffers of a group distinct wherever one is written. So two picks can only meet
//! through their indices, their conditions, or variables that refer into a group.

use syn::{BinOp, Expr, Lit, Member};

use crate::model::BufferId;
use crate::tokens::{as_literal, bare, identity, is_pure, text_of};

/// Expressions with equal keys have equal values.
pub type Key = (usize, String);

/// The way to a buffer, as far as the text shows it.
pub enum Trail {
    Null,
    Named(BufferId),
    /// Through fields and entries.
    InGroup(BufferId, Vec<Step>),
    /// Somewhere in some group. It has the name of its field, if it is one and is no group itself.
    Anywhere(Option<String>),
    Choice(Option<Key>, Box<[Self; 2]>),
}

pub enum Step {
    Field(String),
    /// An expression plus a number, if it has no effects.
    Index(Option<(Option<Key>, i128)>),
}

impl Trail {
    pub fn is_apart_from(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Choice(Some(ours), a), Self::Choice(Some(theirs), b)) if ours == theirs => {
                a.iter().zip(&**b).all(|(a, b)| a.is_apart_from(b))
            }
            (Self::Choice(_, arms), other) | (other, Self::Choice(_, arms)) => {
                arms.iter().all(|arm| arm.is_apart_from(other))
            }
            (Self::Named(a), Self::Named(b)) => a != b,
            (Self::Null | Self::Named(_), _) | (_, Self::Null | Self::Named(_)) => true,
            (Self::InGroup(ours, a), Self::InGroup(theirs, b)) => {
                ours != theirs || a.iter().zip(b).any(|(a, b)| a.differs_from(b))
            }
            (Self::Anywhere(field), Self::InGroup(_, steps))
            | (Self::InGroup(_, steps), Self::Anywhere(field)) => field.as_ref().is_some_and(
                |ours| !matches!(steps.last(), Some(Step::Field(theirs)) if ours == theirs),
            ),
            (Self::Anywhere(a), Self::Anywhere(b)) => {
                a.as_ref().zip(b.as_ref()).is_some_and(|(a, b)| a != b)
            }
        }
    }
}

impl Step {
    pub fn field(member: &Member) -> Self {
        Self::Field(text_of(member).replace("r#", ""))
    }

    /// `epoch` is missing where the expression's variables may be changing.
    pub fn index(index: &Expr, epoch: Option<usize>) -> Self {
        let (mut base, mut offset) = (Some(bare(index)), 0i128);
        while let Some((rest, number)) = base.and_then(split_number) {
            (base, offset) = (rest, offset.saturating_add(number));
        }
        Self::Index(match base {
            None => Some((None, offset)),
            Some(base) => key(base, epoch).map(|key| (Some(key), offset)),
        })
    }

    pub fn field_name(&self) -> Option<&str> {
        if let Self::Field(name) = self { Some(name) } else { None }
    }

    fn differs_from(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Field(a), Self::Field(b)) => a != b,
            (Self::Index(Some((ours, a))), Self::Index(Some((theirs, b)))) => {
                ours == theirs && a != b
            }
            _ => false,
        }
    }
}

pub fn key(expr: &Expr, epoch: Option<usize>) -> Option<Key> {
    epoch.filter(|_| is_pure(expr)).map(|epoch| (epoch, identity(expr)))
}

/// `rest + number`, where there may be no rest.
fn split_number(expr: &Expr) -> Option<(Option<&Expr>, i128)> {
    let number = |expr| match (bare(expr), as_literal(expr)?) {
        (Expr::Lit(_), Lit::Int(literal)) => literal.base10_parse::<u64>().ok().map(i128::from),
        _ => None,
    };
    let Expr::Binary(binary) = expr else { return Some((None, number(expr)?)) };
    match (binary.op, number(&binary.left), number(&binary.right)) {
        (BinOp::Add(_), _, Some(right)) => Some((Some(bare(&binary.left)), right)),
        (BinOp::Add(_), Some(left), _) => Some((Some(bare(&binary.right)), left)),
        (BinOp::Sub(_), _, Some(right)) => Some((Some(bare(&binary.left)), -right)),
        _ => None,
    }
}
