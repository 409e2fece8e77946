//! Warns where a kernel asks whether a `bool` constant is defined, which it is even when false.

use syn::Lit;

use super::constants::known_literal;
use crate::model::{Program, Warning};
use crate::syntax::{Const, Graph};
use crate::tokens::{name_of, primitive};

pub fn warnings<'a>(
    graph: &Graph,
    programs: impl IntoIterator<Item = &'a Program>,
) -> Vec<Warning> {
    let switches: Vec<_> = graph.constants().filter(|it| may_be_false(graph, it)).collect();
    if switches.is_empty() {
        return Vec::new();
    }
    let programs: Vec<_> = programs.into_iter().map(|it| lines(&it.read.text)).collect();
    let each = switches.into_iter().filter_map(|Const { name, .. }| {
        let text = name_of(name);
        let Line { file, number, .. } = programs.iter().find_map(|it| first_test(it, &text))?;
        let message = format!(
            "{file}:{number} asks whether `{text}` is defined, but it is defined even when it is \
             false; write `#if {text}` or `#if !{text}`, or declare it `Option<bool>`, which \
             `None` leaves undefined"
        );
        Some(Warning { message, span: name.span() })
    });
    each.collect()
}

fn may_be_false(graph: &Graph, constant: &Const) -> bool {
    let literal = constant.value.as_ref().and_then(|value| known_literal(graph, value));
    primitive(&constant.ty).is_some_and(|ty| ty == "bool")
        && !matches!(literal, Some(Lit::Bool(truth)) if truth.value)
}

/// A line that is not blank, as the preprocessor sees it.
struct Line {
    file: String,
    number: usize,
    /// The words after the `#`, if it is a directive.
    directive: Vec<String>,
}

/// The first line that tests whether `name` is defined, and seems to mean its value.
fn first_test<'a>(lines: &'a [Line], name: &str) -> Option<&'a Line> {
    let gives_default = |next: &Line| match &next.directive[..] {
        [keyword, defined, ..] if keyword == "define" => defined == name,
        [keyword, ..] => keyword == "error",
        [] => false,
    };
    let is_mistaken = |&at: &usize| {
        tests_only_definition(&lines[at].directive, name)
            && !lines.get(at + 1).is_some_and(gives_default)
    };
    (0..lines.len()).find(is_mistaken).map(|at| &lines[at])
}

fn tests_only_definition(directive: &[String], name: &str) -> bool {
    let mut uses = directive.windows(2).filter(|pair| pair[1] == name).peekable();
    let is_test =
        |word: &str| matches!(word, "defined" | "ifdef" | "ifndef" | "elifdef" | "elifndef");
    uses.peek().is_some() && uses.all(|pair| is_test(&pair[0]))
}

fn lines(program: &str) -> Vec<Line> {
    let (mut lines, mut file, mut next) = (Vec::new(), String::new(), 1);
    for (text, rows) in logical_lines(program) {
        let (text, number) = (text.trim(), next);
        next += rows;
        let directive = text.strip_prefix('#').or(text.strip_prefix("%:")).unwrap_or_default();
        let words = directive.split(|c: char| !c.is_alphanumeric() && c != '_');
        let words: Vec<_> = words.filter(|word| !word.is_empty()).map(String::from).collect();
        match &words[..] {
            [keyword, line, ..] if keyword == "line" => {
                next = line.parse().unwrap_or(next);
                file = directive.split('"').nth(1).map_or(file, |name| name.replace("\\\\", "\\"));
            }
            _ if text.is_empty() => {}
            _ => lines.push(Line { file: file.clone(), number, directive: words }),
        }
    }
    lines
}

/// Each line without its comments and continuations, and how many rows it took.
fn logical_lines(mut rest: &str) -> Vec<(String, usize)> {
    let (mut lines, mut line, mut rows, mut quote) = (Vec::new(), String::new(), 1, None);
    while let Some(first) = rest.chars().next() {
        let (length, kept) = match (rest.as_bytes(), quote) {
            ([b'\\', b'\n', ..], _) => (2, ""),
            ([b'\\', b'\\' | b'"' | b'\'', ..], Some(_)) => (2, &rest[..2]),
            ([b'/', b'/', ..], None) => (rest.find('\n').unwrap_or(rest.len()), ""),
            ([b'/', b'*', ..], None) => (rest[2..].find("*/").map_or(rest.len(), |at| at + 4), " "),
            ([b'\n', ..], _) => {
                lines.push((std::mem::take(&mut line), rows));
                (rest, rows, quote) = (&rest[1..], 1, None);
                continue;
            }
            ([mark @ (b'"' | b'\''), ..], _) if quote.is_none_or(|open| open == *mark) => {
                quote = quote.xor(Some(*mark));
                (1, &rest[..1])
            }
            _ => (first.len_utf8(), &rest[..first.len_utf8()]),
        };
        line += kept;
        rows += rest[..length].matches('\n').count();
        rest = &rest[length..];
    }
    lines.push((line, rows));
    lines
}

#[cfg(test)]
mod tests {
    fn first_test(program: &str) -> Option<usize> {
        super::first_test(&super::lines(program), "ON").map(|line| line.number)
    }

    #[test]
    fn every_spelling_of_the_test_is_found() {
        for (program, line) in [
            ("#ifdef ON", 1),
            ("\n  #  ifndef ON\n#define OTHER", 2),
            ("#if 0\n#elif X && !defined ( ON )", 2),
            ("/* a\nb */\n#if defined \\\n ON", 3),
            ("char *s = \"/*\\\"\"; // é\n%:ifdef /**/ ON", 2),
            ("#line 40 \"a.cl\"\n\n#ifdef ON", 41),
        ] {
            assert_eq!(first_test(program), Some(line), "{program}");
        }
    }

    #[test]
    fn code_that_is_right_for_false_is_left_alone() {
        for program in [
            "#if ON",
            "#ifdef ONE",
            "#if defined(ON) && ON",
            "#ifndef ON\n// The default.\n#define ON 0",
            "#if !defined(ON)\n#error set it",
            "// #ifdef ON\n/*\n#ifdef ON\n*/",
        ] {
            assert_eq!(first_test(program), None, "{program}");
        }
    }
}
