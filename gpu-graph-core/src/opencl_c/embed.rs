//! Folds a program's includes into one text, so that a binary needs no `.cl` file.
//!
//! Conditions stay for the driver to evaluate, so the text holds every header that any
//! configuration includes, in the place where it does.

use std::collections::BTreeMap;
use std::fmt::Write;

use super::files::Files;
use super::lexer::spell;
use super::preprocess::{Assumptions, Inclusion};

/// A file at one place in the tree of includes.
struct Site {
    file: usize,
    /// The configurations that reach it, each as a condition.
    conditions: Vec<String>,
    /// By the line of the directive. `#include MACRO` may name another file on another device.
    includes: BTreeMap<usize, Vec<usize>>,
}

impl Site {
    fn new(file: usize) -> Self {
        Self { file, conditions: Vec::new(), includes: BTreeMap::new() }
    }
}

/// The includes of all configurations. The first sites are the files that the program starts from.
pub(super) struct IncludeTree {
    sites: Vec<Site>,
    sources: usize,
}

impl IncludeTree {
    pub fn new(sources: &[usize]) -> Self {
        Self { sites: sources.iter().copied().map(Site::new).collect(), sources: sources.len() }
    }

    pub fn merge(&mut self, inclusions: &[Inclusion], assumptions: &Assumptions) {
        let terms = assumptions.iter().map(|(condition, truth)| {
            format!(" && {}({condition})", if *truth { "" } else { "!" })
        });
        let condition = format!("(1{})", terms.collect::<String>());
        let (mut sites, mut sources_seen) = (Vec::new(), 0);
        for &Inclusion { parent, line, file } in inclusions {
            let site = match parent {
                Some(parent) => self.child(sites[parent], line, file),
                None => {
                    sources_seen += 1;
                    sources_seen - 1
                }
            };
            self.sites[site].conditions.push(condition.clone());
            sites.push(site);
        }
    }

    fn child(&mut self, parent: usize, line: usize, file: usize) -> usize {
        let mut known = self.sites[parent].includes.get(&line).into_iter().flatten().copied();
        known.find(|&site| self.sites[site].file == file).unwrap_or_else(|| {
            let site = self.sites.len();
            self.sites.push(Site::new(file));
            self.sites[parent].includes.entry(line).or_default().push(site);
            site
        })
    }

    pub fn flatten(&self, files: &Files) -> String {
        let mut text = String::new();
        for site in 0..self.sources {
            self.write(&self.sites[site], files, &mut text);
        }
        text
    }

    fn write(&self, site: &Site, files: &Files, text: &mut String) {
        let file = &files.all[site.file];
        let rows: Vec<_> = file.text.split_inclusive('\n').collect();
        let name = file.name.replace(['"', '\n'], "_");
        let mark = |text: &mut String, row: usize| {
            _ = writeln!(text, "#line {} \"{name}\"", file.first_line as usize + row);
        };
        let says_once = |line| file.directive(line).is_some_and(|d| spell(d) == "pragma once");
        let guard = format!("GPU_GRAPH_ONCE_{}", site.file);
        let guarded = (0..file.lines.len()).any(says_once);
        if guarded {
            _ = writeln!(text, "#ifndef {guard}");
        }
        mark(text, 0);
        let mut copied = 0;
        for (number, line) in file.lines.iter().enumerate() {
            let included = site.includes.get(&number);
            // A `#line` inside a skipped branch is skipped too, so each branch needs its own.
            let after_branch = !site.includes.is_empty()
                && matches!(file.directive_name(number), Some("elif" | "else" | "endif"));
            let replaced = included.is_some() || says_once(number);
            if !(replaced || after_branch) {
                continue;
            }
            let end = line.rows.end.min(rows.len());
            text.extend(rows[copied..if replaced { line.rows.start } else { end }].iter().copied());
            copied = end;
            match included.map(Vec::as_slice) {
                Some(&[only]) => self.write(&self.sites[only], files, text),
                Some(alternatives) => {
                    for alternative in alternatives.iter().map(|&site| &self.sites[site]) {
                        _ = writeln!(text, "#if {}", alternative.conditions.join(" || "));
                        self.write(alternative, files, text);
                        text.push_str("#endif\n");
                    }
                }
                None if replaced => _ = writeln!(text, "#define {guard}"),
                None => {}
            }
            mark(text, end);
        }
        text.extend(rows[copied..].iter().copied());
        // The blank line ends a continuation on the file's last line.
        text.push_str(if guarded { "\n#endif\n" } else { "\n" });
    }
}
