//! Folds a program's includes into one text, so that a binary needs no `.cl` file.
//!
//! Conditions stay for the driver to evaluate, so the text holds every header that any
//! configuration reads, in the place where it does. Wherever the driver can be caught going a way
//! that the reader did not, the text defines [`MISREAD`].

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use super::files::{File, Files};
use super::log::line_directive;
use super::preprocess::{Assumptions, Inclusion, given_marker};
use crate::fusion::MISREAD;

/// A configuration that was not read may be the first to need a guarded header at a later
/// `#include`, so a few of those keep their text.
const SPARE_COPIES: usize = 8;

/// Text to put before a program, which the reader has read as if no driver defined these names.
pub(super) fn check_undefined(names: &BTreeSet<&str>) -> String {
    names.iter().map(|name| format!("#ifdef {name}\n#define {MISREAD}\n#endif\n")).collect()
}

/// Text to put before a program, which remembers which of these macros the host has defined. The
/// program may define one itself before `text` asks.
pub(super) fn note_given(names: &BTreeSet<&str>, text: &str) -> String {
    let markers = names.iter().map(|name| (name, given_marker(name)));
    let asked = markers.filter(|(_, marker)| text.contains(marker));
    asked.map(|(name, marker)| format!("#ifdef {name}\n#define {marker}\n#endif\n")).collect()
}

/// A file at one place in the tree of includes.
#[derive(Default)]
struct Site {
    file: usize,
    /// The configurations that reach it.
    configurations: Vec<usize>,
    /// False if its guard keeps all of them out.
    is_entered: bool,
    /// By the line of the directive. `#include MACRO` may name another file on another device.
    includes: BTreeMap<usize, Vec<usize>>,
}

/// The includes of all configurations. The first sites are the files that the program starts from.
pub(super) struct IncludeTree {
    sites: Vec<Site>,
    sources: usize,
    /// Each configuration as a condition.
    conditions: Vec<String>,
}

impl IncludeTree {
    pub fn new(sources: &[usize]) -> Self {
        let sites = sources.iter().map(|&file| Site { file, is_entered: true, ..Site::default() });
        Self { sites: sites.collect(), sources: sources.len(), conditions: Vec::new() }
    }

    pub fn merge(&mut self, inclusions: &[Inclusion], assumptions: &Assumptions) {
        let (mut sites, mut sources_seen) = (Vec::new(), 0);
        for &Inclusion { parent, line, file, is_entered } in inclusions {
            let site = match parent {
                Some(parent) => self.child(sites[parent], line, file),
                None => {
                    sources_seen += 1;
                    sources_seen - 1
                }
            };
            self.sites[site].configurations.push(self.conditions.len());
            self.sites[site].is_entered |= is_entered;
            sites.push(site);
        }
        self.conditions.push(assumptions.spell());
    }

    fn child(&mut self, parent: usize, line: usize, file: usize) -> usize {
        let mut known = self.sites[parent].includes.get(&line).into_iter().flatten().copied();
        known.find(|&site| self.sites[site].file == file).unwrap_or_else(|| {
            let site = self.sites.len();
            self.sites.push(Site { file, ..Site::default() });
            self.sites[parent].includes.entry(line).or_default().push(site);
            site
        })
    }

    pub fn flatten(&self, files: &Files, first_source: usize, is_read_in_full: bool) -> String {
        let spare_copies = vec![if is_read_in_full { 0 } else { SPARE_COPIES }; files.all.len()];
        let mut writer = Embedder { tree: self, files, spare_copies, text: String::new() };
        self.sites[first_source..self.sources].iter().for_each(|site| writer.write(site));
        writer.text
    }
}

struct Embedder<'w, 'a> {
    tree: &'w IncludeTree,
    files: &'w Files<'a>,
    /// By file.
    spare_copies: Vec<usize>,
    text: String,
}

impl Embedder<'_, '_> {
    fn write(&mut self, site: &Site) {
        let file = &self.files.all[site.file];
        // `#pragma once` means nothing in a text that is not a file of its own.
        let once = file.says_once.then(|| format!("GPU_GRAPH_ONCE_{}", site.file));
        if !site.is_entered {
            let Some(left) = self.spare_copies[site.file].checked_sub(1) else {
                let guards = once.as_deref().into_iter().chain(file.guard.map(|name| name.text));
                return self.write_omission(guards);
            };
            self.spare_copies[site.file] = left;
        }
        match &once {
            Some(once) => {
                _ = writeln!(self.text, "#ifndef {once}");
                self.write_lines(site, file, once);
                self.text.push_str("#endif\n");
            }
            None => self.write_lines(site, file, ""),
        }
    }

    /// Stands for a header that one of these macros would switch off.
    fn write_omission<'g>(&mut self, guards: impl Iterator<Item = &'g str>) {
        let tests: Vec<_> = guards.map(|guard| format!("!defined({guard})")).collect();
        let cause = "this header was not embedded here; include it once outside any condition";
        _ = writeln!(self.text, "#if {}\n#error {cause}\n#endif", tests.join(" && "));
    }

    fn write_lines(&mut self, site: &Site, file: &File, once: &str) {
        let rows: Vec<_> = file.text.split_inclusive('\n').collect();
        let mark = |row: usize| line_directive(file.first_line as usize + row, &file.name);
        let is_include = |line| file.directive_name(line) == Some("include");
        let has_includes = (0..file.lines.len()).any(is_include);
        self.text += &mark(0);
        let mut copied = 0;
        for (number, line) in file.lines.iter().enumerate() {
            // A `#line` inside a skipped branch is skipped too, so each branch needs its own.
            let follows_branch = has_includes
                && matches!(
                    file.directive_name(number),
                    Some("elif" | "elifdef" | "elifndef" | "else" | "endif")
                );
            if !(is_include(number) || file.says_once_at(number) || follows_branch) {
                continue;
            }
            let (start, end) = (line.rows.start, line.rows.end.min(rows.len()));
            self.text.extend(rows[copied..start].iter().copied());
            copied = end;
            match site.includes.get(&number) {
                Some(sites) => self.write_alternatives(sites),
                None if file.says_once_at(number) => _ = writeln!(self.text, "#define {once}"),
                None => {
                    if is_include(number) {
                        _ = write!(self.text, "#define {MISREAD}\n{}", mark(start));
                    }
                    self.text.extend(rows[start..end].iter().copied());
                }
            }
            self.text += &mark(end);
        }
        self.text.extend(rows[copied..].iter().copied());
        // The blank line ends a continuation on the file's last line.
        self.text.push('\n');
    }

    fn write_alternatives(&mut self, sites: &[usize]) {
        let tree = self.tree;
        if let &[only] = sites {
            return self.write(&tree.sites[only]);
        }
        for site in sites.iter().map(|&site| &tree.sites[site]) {
            let conditions: Vec<_> =
                site.configurations.iter().map(|&number| &*tree.conditions[number]).collect();
            _ = writeln!(self.text, "#if {}", conditions.join(" || "));
            self.write(site);
            self.text.push_str("#endif\n");
        }
    }
}
