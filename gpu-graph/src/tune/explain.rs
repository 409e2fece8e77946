//! Says how a kernel runs now, and why not in a faster way.

use std::collections::HashSet;

use gpu_graph_core::wrapping::{Entry, Role};

use super::class::Class;
use super::crew::MOST_ITEMS;
use super::resident;
use super::tuner::Tuner;

/// A loop whose range shrinks has many.
const MOST_SHOWN: usize = 4;

fn show(sizes: [usize; 3], dimensions: u8) -> String {
    let sizes = sizes.iter().take(dimensions.into()).map(usize::to_string);
    sizes.collect::<Vec<_>>().join(" x ")
}

/// Each name comes once, though several members of a fused kernel may have it.
fn list<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    let mut seen = HashSet::new();
    let distinct = names.into_iter().filter(|&name| seen.insert(name));
    distinct.map(|name| format!("`{name}`")).collect::<Vec<_>>().join(", ")
}

impl Tuner {
    /// The first line continues the kernel's name.
    pub fn explain(&self) -> Vec<String> {
        let (subject, freedom) = (&self.subject, self.subject.freedom);
        let mut lines = vec![match (subject.is_blind(), self.restricts()) {
            (false, _) => "starts as it is written".into(),
            (true, true) => "runs behind a guard, with `restrict` pointers".into(),
            (true, false) => "runs behind a guard".into(),
        }];
        let state = self.state();
        let mut classes: Vec<_> = state.classes.iter().collect();
        classes.sort_by_key(|class| std::cmp::Reverse(class.size().most_items()));
        let may_reside = state.members.iter().flatten().any(Option::is_some);
        lines.extend(
            classes.iter().take(MOST_SHOWN).map(|class| self.explain_class(class, may_reside)),
        );
        match classes.len() {
            0 => lines.push("it has not been launched yet".into()),
            count if count > MOST_SHOWN => {
                lines.push(format!("and {} smaller sizes", count - MOST_SHOWN))
            }
            _ => {}
        }
        let mut refuse = |what: &str, reason: Option<&str>| {
            lines.extend(reason.map(|reason| format!("{what}: it {reason}")));
        };
        refuse(
            "no `restrict`",
            (!subject.usage.has_distinct_buffers).then_some("gets a written buffer twice"),
        );
        refuse("no other group shape", freedom.shape.err());
        refuse("no other build", freedom.code.err());
        if freedom.code.is_ok() {
            refuse("no integers as constants", freedom.constants.err());
            let is_wanted = classes
                .iter()
                .any(|class| class.is_brief() && class.size().most_items() <= MOST_ITEMS);
            refuse("a launch for each stage", resident::obstacle(subject).filter(|_| is_wanted));
        }
        lines
    }

    fn restricts(&self) -> bool {
        let mut parameters = self.subject.kernel.outline.parameters.iter();
        self.subject.usage.has_distinct_buffers
            && parameters.any(|parameter| parameter.role == Role::RestrictedBuffer)
    }

    fn explain_class(&self, class: &Class, may_reside: bool) -> String {
        let (way, dimensions) = (class.best(), class.size().dimensions);
        let mut parts = vec![match way.group.or(class.size().own_group()) {
            Some(group) => format!("groups of {}", show(group, dimensions)),
            None => "groups of the driver's choice".into(),
        }];
        match (way.entry, class.specialisation()) {
            (Some(Entry::Plain), _) => parts.push("as it is written, which is fastest".into()),
            (Some(entry), Some(known)) => {
                parts.extend(
                    (entry.items() > 1)
                        .then(|| format!("{} items for each work-item", entry.items())),
                );
                parts.extend(
                    (!self.subject.is_blind() && self.restricts())
                        .then(|| "`restrict` pointers".into()),
                );
                let all = &self.subject.kernel.parameter_names;
                let names = list(known.integers.iter().map(|&(at, _)| all[at].as_str()));
                parts.extend((!names.is_empty()).then(|| format!("constants for {names}")));
            }
            _ => {}
        }
        parts.extend(class.is_trying_its_special_build().then(|| "another build on trial".into()));
        let is_expected =
            may_reside && self.residence.as_ref().is_some_and(|residence| residence.is_awaited());
        let state = match &class.tenancy {
            _ if class.is_tuning() => "tuning",
            _ if !class.is_brief() => "settled",
            _ if class.leadership.has_begun && !class.leadership.has_ended() => {
                "brief, so it leads a resident group"
            }
            tenancy if tenancy.has_ended() => "brief, but too slow for one work-group",
            tenancy if tenancy.has_begun => "brief, so in a resident group with its neighbours",
            _ if is_expected => "brief, and tuning",
            _ => "too brief to gain",
        };
        format!(
            "up to {} items: {}; {state}",
            show(class.size().bounds(), dimensions),
            parts.join(", ")
        )
    }
}

#[cfg(test)]
mod tests {
    use super::list;

    #[test]
    fn a_name_that_members_share_is_listed_once() {
        assert_eq!(list(["n", "m", "n"]), "`n`, `m`");
    }
}
