//! Finds, loads and caches the files of a program.

use std::collections::HashMap;
use std::fs;
use std::path::{Component, Path, PathBuf};
use std::rc::Rc;

use super::lexer::{Lexer, Line, Token};
use super::{Error, Location, Source, text};

pub(super) struct File<'a> {
    /// The name in messages.
    pub name: String,
    pub first_line: u32,
    pub text: String,
    pub tokens: Vec<Token<'a>>,
    pub lines: Vec<Line>,
    /// The macro that switches the whole file off, once it is defined.
    pub guard: Option<Token<'a>>,
    pub says_once: bool,
    /// For each line that starts a branch, the `#elif`, `#else` or `#endif` that ends it.
    branch_ends: Vec<Option<usize>>,
    /// Where its quoted includes are looked for first.
    folder: PathBuf,
}

impl<'a> File<'a> {
    /// What follows the `#`, if the line is a directive.
    pub fn directive(&self, line: usize) -> Option<&[Token<'a>]> {
        let (first, rest) = self.tokens[self.lines.get(line)?.tokens.clone()].split_first()?;
        (first.text == "#").then_some(rest)
    }

    pub fn directive_name(&self, line: usize) -> Option<&'a str> {
        Some(self.directive(line)?.first()?.text)
    }

    pub fn says_once_at(&self, line: usize) -> bool {
        matches!(self.directive(line), Some([a, b]) if (a.text, b.text) == ("pragma", "once"))
    }

    pub fn branch_end(&self, line: usize) -> Option<usize> {
        *self.branch_ends.get(line)?
    }

    /// The name in `#ifndef name` or `#if !defined(name)`.
    pub fn wanted_undefined(&self, line: usize) -> Option<&Token<'a>> {
        let directive = self.directive(line)?;
        let words: Vec<_> = directive.iter().map(|token| token.text).collect();
        match words[..] {
            ["ifndef", _] | ["if", "!", "defined", _] => directive.last(),
            ["if", "!", "defined", "(", _, ")"] => directive.get(4),
            _ => None,
        }
    }

    fn find_branch_ends(&self) -> Vec<Option<usize>> {
        let (mut ends, mut open) = (vec![None; self.lines.len()], Vec::new());
        for line in 0..self.lines.len() {
            match self.directive_name(line) {
                Some("if" | "ifdef" | "ifndef") => open.push(line),
                Some(name @ ("elif" | "elifdef" | "elifndef" | "else" | "endif"))
                    if let Some(start) = open.pop() =>
                {
                    ends[start] = Some(line);
                    open.extend((name != "endif").then_some(line));
                }
                _ => {}
            }
        }
        ends
    }

    fn find_guard(&self) -> Option<Token<'a>> {
        let first = usize::from(self.says_once_at(0));
        let end = self.branch_end(first)?;
        let covers_file = end + 1 == self.lines.len() && self.directive_name(end) == Some("endif");
        self.wanted_undefined(first).copied().filter(|_| covers_file)
    }
}

pub(super) struct Files<'a> {
    pub lexer: Lexer<'a>,
    pub all: Vec<Rc<File<'a>>>,
    /// Every path that was read, as it was reached.
    pub paths: Vec<PathBuf>,
    by_real_path: HashMap<PathBuf, usize>,
    /// What [`Self::include`] has found, by its arguments.
    found: HashMap<(String, bool, usize), usize>,
    root: PathBuf,
    include_folders: Vec<PathBuf>,
}

impl<'a> Files<'a> {
    pub fn new(lexer: Lexer<'a>, root: &Path, include_folders: &[PathBuf]) -> Self {
        Self {
            lexer,
            all: Vec::new(),
            paths: Vec::new(),
            by_real_path: HashMap::new(),
            found: HashMap::new(),
            root: root.into(),
            include_folders: include_folders.iter().map(|folder| root.join(folder)).collect(),
        }
    }

    pub fn locate(&self, token: &Token) -> Location {
        Location { file: self.all[token.file].name.clone(), line: token.line }
    }

    pub fn open(&mut self, source: Source) -> Result<usize, Error> {
        let opened = match source {
            Source::File(path) => self.load(&self.root.join(path)),
            Source::Inline(source, start) => text::clean(source)
                .map(|text| self.add(start.clone(), text, self.root.clone()))
                .map_err(|why| format!("cannot read the inline source: {why}")),
        };
        opened.map_err(|message| Error::new(None, message))
    }

    /// Finds the header that `#include "name"`, or `<name>`, means in the file `from`.
    pub fn include(&mut self, name: &str, quoted: bool, from: usize) -> Result<usize, String> {
        let key = (name.into(), quoted, from);
        if let Some(&file) = self.found.get(&key) {
            return Ok(file);
        }
        let name = name.replace('\\', "/");
        let mut folders: Vec<_> = self.include_folders.iter().collect();
        if quoted {
            folders.insert(0, &self.all[from].folder);
        }
        // Drivers also look in the working directory, which for `cargo run` is usually the root.
        if !folders.contains(&&self.root) {
            folders.push(&self.root);
        }
        match folders.iter().map(|folder| folder.join(&name)).find(|path| path.is_file()) {
            Some(path) => self.load(&path).inspect(|&file| _ = self.found.insert(key, file)),
            None => {
                let tried: Vec<_> = folders.iter().map(|f| format!("`{}`", self.name(f))).collect();
                let tried = tried.join(", ");
                Err(format!(
                    "cannot find `{name}` in {tried}; add its folder with `-I` in `options`"
                ))
            }
        }
    }

    fn load(&mut self, path: &Path) -> Result<usize, String> {
        let name = self.name(path);
        let unreadable = |why: &dyn std::fmt::Display| format!("cannot read `{name}`: {why}");
        let real_path = path.canonicalize().map_err(|error| unreadable(&error))?;
        if let Some(&file) = self.by_real_path.get(&real_path) {
            return Ok(file);
        }
        if !real_path.is_file() {
            return Err(unreadable(&"it is not a file"));
        }
        let bytes = fs::read(path).map_err(|error| unreadable(&error))?;
        let text = text::decode(&bytes).map_err(|why| unreadable(&why))?;
        let folder = path.parent().unwrap_or(path).into();
        let file = self.add(Location { file: name, line: 1 }, text, folder);
        self.by_real_path.insert(real_path, file);
        self.paths.push(path.into());
        Ok(file)
    }

    fn add(&mut self, start: Location, text: String, folder: PathBuf) -> usize {
        let Location { file: name, line: first_line } = start;
        let (tokens, lines) = self.lexer.split(&text, self.all.len(), first_line);
        let (guard, says_once, branch_ends) = Default::default();
        let mut file =
            File { name, first_line, text, tokens, lines, guard, says_once, branch_ends, folder };
        file.branch_ends = file.find_branch_ends();
        file.guard = file.find_guard();
        file.says_once = (0..file.lines.len()).any(|line| file.says_once_at(line));
        self.all.push(Rc::new(file));
        self.all.len() - 1
    }

    /// The shortest plain spelling of a path, from the root where possible.
    fn name(&self, path: &Path) -> String {
        let mut name = PathBuf::new();
        for part in path.strip_prefix(&self.root).unwrap_or(path).components() {
            match part {
                Component::ParentDir if name.file_name().is_some() => _ = name.pop(),
                Component::CurDir => {}
                other => name.push(other),
            }
        }
        let name = name.to_string_lossy().replace('\\', "/");
        if name.is_empty() { ".".into() } else { name }
    }
}
