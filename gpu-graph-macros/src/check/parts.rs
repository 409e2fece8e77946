//! Finds the buffer that an argument stands for: one that has a name, or a pick.

use syn::{Expr, Member};

use super::context::Context;
use super::renamed;
use super::scopes::Named;
use super::survey::Survey;
use super::trail::{self, Step, Trail};
use crate::model::{Bounds, BufferId, Demand, Meaning, Pick, Role, Source};
use crate::syntax::{Part, Whole};
use crate::tokens::{as_name, bare, identity, is_pure, patterns_of, text_of};

/// Who gets a buffer.
#[derive(Clone, Copy, PartialEq)]
enum Receiver {
    Stage,
    /// It may get a whole list or struct, and gets its views from the body.
    Subgraph,
}

/// Whether it names a buffer, or reaches into a group, in any of its arms.
pub fn may_be_buffer(cx: &Context, part: &Part) -> bool {
    match &part.whole {
        Whole::Null => false,
        Whole::Name(name) => cx.scopes.buffer(name).is_some() || cx.scopes.reach(name).is_some(),
        Whole::Other => cx.scopes.reach(&part.base).is_some(),
        Whole::Some(_) | Whole::Choice(..) => {
            part.whole.inner().iter().any(|it| may_be_buffer(cx, it))
        }
    }
}

/// Whether it is certain to be no value.
pub fn is_named_buffer(cx: &Context, part: &Part) -> bool {
    match &part.whole {
        Whole::Name(name) => cx.scopes.buffer(name).is_some(),
        other => other.inner().iter().any(|it| is_named_buffer(cx, it)),
    }
}

/// For a stage, without the range. A stage must find all its buffers before it adds any other
/// expression, since picks are evaluated first. Reports why, if there is none.
pub fn find<'a>(cx: &mut Context<'a>, part: &'a Part) -> Option<BufferId> {
    if let Whole::Name(name) = &part.whole
        && let Some(buffer) = cx.scopes.buffer(name)
    {
        return Some(buffer);
    }
    cx.script.segment();
    let key = has_no_effects(part).then(|| (cx.script.epoch(), identity(&part.base)));
    key.as_ref().and_then(|key| cx.picks.find(key)).or_else(|| {
        let epoch = key.as_ref().map(|key| key.0);
        let (source, trail) = whole(cx, part, Receiver::Stage, epoch)?;
        let (id, is_pure) = (cx.picks.next_id(), key.is_some());
        let expression = cx.script.add_expression(&part.base, Meaning::Pick { id, is_pure });
        let pick = Pick { expression: Some(expression), ..new_pick(cx, source) };
        Some(cx.add_pick(text_of(&part.base), pick, trail, key))
    })
}

/// For a subgraph, with the range.
pub fn lend<'a>(cx: &mut Context<'a>, part: &'a Part) -> Option<BufferId> {
    if let (Whole::Name(name), false) = (&part.whole, part.has_range() || part.is_cast)
        && let Some(buffer) = cx.scopes.buffer(name)
    {
        return Some(buffer);
    }
    let epoch = is_part_pure(part).then(|| cx.script.epoch());
    if epoch.is_none() {
        cx.script.note_effect();
    }
    let (source, trail) = with_range(cx, part, Receiver::Subgraph, epoch)?;
    let pick = new_pick(cx, source);
    Some(cx.add_pick(text_of(&part.base), pick, trail, None))
}

/// For an expression that may give a buffer's name, or a variable that Rust code has stored one in.
pub fn lend_renamed(cx: &mut Context, place: &Expr, survey: &Survey) -> Option<BufferId> {
    let among = renamed::candidates(cx, place, survey);
    if among.is_empty() {
        return None;
    }
    let either = |rest, &buffer| Trail::Choice(None, [Trail::Named(buffer), rest].into());
    let trail = among.iter().fold(Trail::Null, either);
    let pick = Pick { among, ..new_pick(cx, Source::Null) };
    Some(cx.add_pick(text_of(place), pick, trail, None))
}

/// The range of a buffer that [`find`] gave.
pub fn bounds<'a>(cx: &mut Context<'a>, part: &'a Part, buffer: BufferId) -> Bounds {
    if part.has_range() {
        refuse_image(cx, part, buffer);
    }
    [&part.start, &part.end].map(|bound| bound.as_ref().map(|bound| cx.size(bound)))
}

fn refuse_image(cx: &mut Context, part: &Part, buffer: BufferId) {
    cx.demand(buffer, Demand::Buffer, &part.base);
    let mut named = cx.named_in(buffer).into_iter().map(|it| cx.buffers.get(it));
    if let Some(image) = named.find(|it| it.array.is_some_and(|array| array.image.is_some())) {
        let message = format!("`{}` is an image, which has no ranges", image.name);
        cx.diagnostics.error(&part.base, message);
    }
}

fn new_pick<'a>(cx: &Context<'a>, source: Source<'a>) -> Pick<'a> {
    let (mut among, mut is_view) = (Vec::new(), false);
    source.visit(&mut |source| match *source {
        Source::Named(buffer) | Source::Member { group: Some(buffer), .. } => among.push(buffer),
        Source::Member { group: None, .. } => among.extend(cx.scopes.groups()),
        Source::View { .. } => is_view = true,
        _ => {}
    });
    among.sort_unstable();
    among.dedup();
    let (expression, may_be, demands, is_written) = Default::default();
    Pick { source, expression, among, may_be, demands, is_view, is_written }
}

fn with_range<'a>(
    cx: &mut Context<'a>,
    part: &'a Part,
    receiver: Receiver,
    epoch: Option<usize>,
) -> Option<(Source<'a>, Trail)> {
    let (mut source, trail) = whole(cx, part, receiver, epoch)?;
    if part.has_range() {
        if let Source::Named(buffer) = source {
            refuse_image(cx, part, buffer);
        }
        let (start, end) = (part.start.as_ref(), part.end.as_ref());
        source = Source::View { whole: source.into(), start, end };
    }
    Some((if part.is_cast { Source::Cast(source.into()) } else { source }, trail))
}

fn whole<'a>(
    cx: &mut Context<'a>,
    part: &'a Part,
    receiver: Receiver,
    epoch: Option<usize>,
) -> Option<(Source<'a>, Trail)> {
    match &part.whole {
        Whole::Null => Some((Source::Null, Trail::Null)),
        Whole::Some(inner) => {
            let (source, trail) = with_range(cx, inner, receiver, epoch)?;
            Some((Source::Some(source.into()), trail))
        }
        Whole::Choice(condition, arms) => {
            cx.scopes.open();
            cx.scopes.define_from(patterns_of(condition), condition);
            let first = with_range(cx, &arms[0], receiver, epoch);
            cx.scopes.close();
            let ((a, ours), (b, theirs)) = first.zip(with_range(cx, &arms[1], receiver, epoch))?;
            let trail = Trail::Choice(trail::key(condition, epoch), [ours, theirs].into());
            Some((Source::Choice(condition, [a, b].into()), trail))
        }
        Whole::Name(name) if cx.scopes.reach(name).is_none() => {
            cx.buffer(name).map(|buffer| (Source::Named(buffer), Trail::Named(buffer)))
        }
        _ if let Some(reach) = cx.scopes.reach(&part.base) => {
            let (root, steps) = path(&part.base, epoch);
            let group = match as_name(root).and_then(|name| cx.scopes.lookup(name)) {
                Some(Named::Group(group)) => Some(group),
                _ => None,
            };
            let field = match (bare(&part.base), steps.last(), receiver, group) {
                (Expr::Field(last), Some(Step::Field(name)), Receiver::Stage, None) => {
                    matches!(last.member, Member::Named(_)).then(|| name.clone())
                }
                _ => None,
            };
            let mut fields = steps.iter().rev().filter_map(Step::field_name);
            let last_field = match group {
                Some(group) => {
                    Some(fields.next().unwrap_or(&cx.buffers.get(group).name).to_owned())
                }
                None => field.clone(),
            };
            // Claims call a field of a tuple by another name.
            let last_field = last_field.filter(|name| !name.starts_with(char::is_numeric));
            let (is_field, may_write) = (field.is_some(), reach.may_write);
            let trail = group.map_or(Trail::Anywhere(field), |group| Trail::InGroup(group, steps));
            Some((
                Source::Member { path: &part.base, group, is_field, last_field, may_write },
                trail,
            ))
        }
        _ => {
            cx.diagnostics.error(&part.base, why_not(cx, &part.base));
            cx.diagnostics.assume_writes();
            None
        }
    }
}

/// What an expression starts from, and the fields and indices that follow that.
fn path(expr: &Expr, epoch: Option<usize>) -> (&Expr, Vec<Step>) {
    let (base, step) = match bare(expr) {
        Expr::Field(field) => (&field.base, Step::field(&field.member)),
        Expr::Index(entry) if !matches!(bare(&entry.index), Expr::Range(_)) => {
            (&entry.expr, Step::index(&entry.index, epoch))
        }
        root => return (root, Vec::new()),
    };
    let (root, mut steps) = path(base, epoch);
    steps.push(step);
    (root, steps)
}

pub fn why_not(cx: &Context, expr: &Expr) -> String {
    let (root, steps) = path(expr, None);
    let buffer = as_name(root).and_then(|name| cx.scopes.buffer(name)).map(|it| cx.buffers.get(it));
    match (bare(expr), buffer) {
        (_, Some(buffer))
            if matches!(
                (&steps[..], buffer.role),
                ([Step::Index(_), Step::Field(_), ..], Role::Parameter(_))
            ) =>
        {
            format!(
                "`{}` is a slice of data to upload; for a list of structs of buffers, take `&Vec<_>`",
                buffer.name
            )
        }
        (Expr::Index(_), Some(_)) => {
            "expected a range that is written out, such as `0..1` or `r.start..r.end`".into()
        }
        (Expr::Match(_) | Expr::If(_), _) => {
            "a choice between buffers is `if c { a } else { b }`, with nothing else in its braces"
                .into()
        }
        _ => "expected a buffer's name, a range such as `x[a..b]`, or a member such as `ws[l]`"
            .into(),
    }
}

/// Without its range.
fn has_no_effects(part: &Part) -> bool {
    match &part.whole {
        Whole::Choice(condition, _) if !is_pure(condition) => false,
        Whole::Other => is_pure(&part.base),
        other => other.inner().iter().all(is_part_pure),
    }
}

fn is_part_pure(part: &Part) -> bool {
    has_no_effects(part) && part.start.iter().chain(&part.end).all(is_pure)
}
