//! Reads PTX as far as rewriting needs: functions, their parameters, and their instructions.

use std::fmt;

/// What was not understood, as a phrase.
pub type Unknown = String;

#[derive(Debug, Default)]
pub struct PtxModule {
    /// Such as `.version 9.0`.
    pub version: String,
    /// The 90 of `sm_90`.
    pub architecture: u32,
    /// As `.target` names it.
    pub target: String,
    pub items: Vec<PtxItem>,
}

#[derive(Debug)]
pub enum PtxItem {
    /// Without its semicolon.
    Variable(String),
    Function(PtxFunction),
    /// The names that `.loc` refers to.
    LineTable(String),
}

#[derive(Clone, Debug)]
pub struct PtxFunction {
    pub is_kernel: bool,
    /// All that stands before its name.
    pub heading: String,
    pub name: String,
    pub parameters: Vec<String>,
    /// Such as `.reqntid`.
    pub attributes: String,
    /// Missing in a declaration.
    pub body: Option<Vec<Statement>>,
}

#[derive(Clone, Debug)]
pub enum Statement {
    Label(String),
    Instruction(PtxInstruction),
    /// A declaration, a directive, a brace of a scope, or code of ours that touches no memory.
    Other(String),
}

#[derive(Clone, Debug)]
pub struct PtxInstruction {
    /// Such as `@%p1`, or empty.
    pub guard: String,
    pub opcode: String,
    pub operands: String,
}

/// The names, registers, numbers and dotted words of some text.
pub fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c| !is_in_word(c)).filter(|word| !word.is_empty())
}

fn is_in_word(c: char) -> bool {
    c.is_alphanumeric() || "_$%.".contains(c)
}

impl PtxModule {
    pub fn parse(text: &str) -> Result<Self, Unknown> {
        let text = without_comments(text);
        let (mut module, mut rest) = (Self::default(), text.trim_matches(['\0', '\n', '\r', ' ']));
        while let Some(first) = words(rest).next() {
            let (line, after_line) = rest.split_once('\n').unwrap_or((rest, ""));
            let unknown = || format!("`{}`", line.trim());
            rest = match first {
                ".version" => {
                    module.version = line.trim().into();
                    after_line
                }
                ".target" => {
                    module.target = words(line).nth(1).ok_or_else(unknown)?.into();
                    let digits = module.target.trim_matches(|c: char| !c.is_ascii_digit());
                    module.architecture = digits.parse().map_err(|_| unknown())?;
                    after_line
                }
                ".address_size" if words(line).nth(1) == Some("64") => after_line,
                ".file" => {
                    module.items.push(PtxItem::LineTable(line.into()));
                    after_line
                }
                // Metadata is for OpenCL's driver, and all but names for a debugger.
                ".metadata_section" | ".section" => {
                    let end = end_of_block(rest).ok_or_else(unknown)?;
                    if words(line).nth(1) == Some(".debug_str") {
                        module.items.push(PtxItem::LineTable(rest[..end].into()));
                    }
                    &rest[end..]
                }
                _ => {
                    let (item, end) = item(rest).ok_or_else(unknown)?;
                    module.items.push(item);
                    &rest[end..]
                }
            }
            .trim_start();
        }
        match module.version.is_empty() || module.target.is_empty() {
            true => Err("no `.version` and `.target`".into()),
            false => Ok(module),
        }
    }

    pub fn functions(&self) -> impl Iterator<Item = &PtxFunction> {
        self.items.iter().filter_map(|item| match item {
            PtxItem::Function(function) => Some(function),
            _ => None,
        })
    }
}

/// The variable or function that the text starts with, and its length.
fn item(text: &str) -> Option<(PtxItem, usize)> {
    let kind = words(text).find(|word| !matches!(*word, ".visible" | ".weak" | ".extern"))?;
    if matches!(kind, ".global" | ".const" | ".shared") {
        let end = text.find(';')?;
        return Some((PtxItem::Variable(text[..end].into()), end + 1));
    }
    let is_kernel = [".func", ".entry"].iter().position(|known| *known == kind)? == 1;
    let head = &text[..text.find(['{', ';'])?];
    let mut named = head.split_once(kind)?.1.trim_start();
    if named.starts_with('(') {
        named = named.split_once(')')?.1.trim_start();
    }
    let (name, signature) = named.split_at(named.find(|c| !is_in_word(c)).unwrap_or(named.len()));
    let (parameters, attributes) = match signature.trim_start().strip_prefix('(') {
        Some(list) => list.split_once(')')?,
        None => ("", signature),
    };
    let parameters = parameters.split(',').map(str::trim).filter(|it| !it.is_empty());
    let (body, end) = if text[head.len()..].starts_with(';') {
        (None, head.len() + 1)
    } else {
        let end = end_of_block(text)?;
        (Some(statements(&text[head.len() + 1..end - 1])?), end)
    };
    let function = PtxFunction {
        is_kernel,
        heading: head[..head.len() - named.len()].trim().into(),
        name: name.into(),
        parameters: parameters.map(Into::into).collect(),
        attributes: attributes.trim().into(),
        body,
    };
    Some((PtxItem::Function(function), end))
}

fn statements(body: &str) -> Option<Vec<Statement>> {
    let (mut all, mut rest) = (Vec::new(), body.trim_start());
    while !rest.is_empty() {
        let word = &rest[..rest.find(|c| !is_in_word(c)).unwrap_or(rest.len())];
        let after_word = rest[word.len()..].trim_start();
        let other = |end: usize| (Statement::Other(rest[..end].into()), &rest[end..]);
        let (statement, after) = match word {
            "" if rest.starts_with(['{', '}', ';']) => other(1),
            ".loc" => other(rest.find('\n').unwrap_or(rest.len())),
            _ if word.starts_with('.') => other(rest.find(';')? + 1),
            _ if after_word.starts_with(':') => (Statement::Label(word.into()), &after_word[1..]),
            _ => {
                let (text, after) = rest.split_once(';')?;
                (Statement::Instruction(PtxInstruction::parse(text)), after)
            }
        };
        all.push(statement);
        rest = after.trim_start();
    }
    Some(all)
}

/// Just after the brace that closes the first one.
fn end_of_block(text: &str) -> Option<usize> {
    let (mut depth, mut is_quoted) = (0usize, false);
    for (at, c) in text.char_indices() {
        match c {
            '"' => is_quoted = !is_quoted,
            '{' if !is_quoted => depth += 1,
            '}' if !is_quoted && depth == 1 => return Some(at + 1),
            '}' if !is_quoted => depth = depth.checked_sub(1)?,
            _ => {}
        }
    }
    None
}

fn without_comments(text: &str) -> String {
    let (mut kept, mut rest) = (String::with_capacity(text.len()), text);
    while let Some(start) = rest.find(['"', '/']) {
        kept += &rest[..start];
        rest = &rest[start..];
        let end = |from: usize, mark| rest[from..].find(mark).map(|at| from + at);
        let (is_kept, end) = match rest.as_bytes() {
            [b'/', b'/', ..] => (false, end(2, "\n")),
            [b'/', b'*', ..] => (false, end(2, "*/").map(|at| at + 2)),
            [b'"', ..] => (true, end(1, "\"").map(|at| at + 1)),
            _ => (true, Some(1)),
        };
        let (taken, after) = rest.split_at(end.unwrap_or(rest.len()));
        kept += if is_kept { taken } else { " " };
        rest = after;
    }
    kept + rest
}

impl PtxFunction {
    pub fn instructions(&self) -> impl Iterator<Item = &PtxInstruction> {
        self.body.iter().flatten().filter_map(Statement::instruction)
    }

    pub fn instructions_mut(&mut self) -> impl Iterator<Item = &mut PtxInstruction> {
        self.body.iter_mut().flatten().filter_map(|statement| match statement {
            Statement::Instruction(instruction) => Some(instruction),
            _ => None,
        })
    }

    /// Puts PTX before all that it does.
    pub fn prepend(&mut self, text: String) {
        self.body.iter_mut().for_each(|body| body.insert(0, Statement::Other(text.clone())));
    }
}

impl Statement {
    pub fn instruction(&self) -> Option<&PtxInstruction> {
        if let Self::Instruction(instruction) = self { Some(instruction) } else { None }
    }
}

impl PtxInstruction {
    fn parse(text: &str) -> Self {
        let mut pieces = text.split_whitespace().peekable();
        let guard = pieces.next_if(|piece| piece.starts_with('@')).unwrap_or("").into();
        let rest = pieces.collect::<Vec<_>>().join(" ");
        let end = rest.find(|c| !is_in_word(c) && c != ':').unwrap_or(rest.len());
        Self { guard, opcode: rest[..end].into(), operands: rest[end..].trim().into() }
    }

    /// The `ld` of `ld.global.f32`.
    pub fn verb(&self) -> &str {
        self.opcode.split('.').next().unwrap_or("")
    }

    /// Whether its opcode has this part, such as `global`.
    pub fn has(&self, modifier: &str) -> bool {
        self.opcode.split('.').any(|part| part == modifier)
    }

    /// Replaces a part of its opcode, or with `""` removes it.
    pub fn replace(&mut self, modifier: &str, with: &str) {
        let parts = self.opcode.split('.').map(|part| if part == modifier { with } else { part });
        self.opcode = parts.filter(|part| !part.is_empty()).collect::<Vec<_>>().join(".");
    }

    /// The function that it calls, if it is a call.
    pub fn callee(&self) -> Option<&str> {
        let operands = (self.verb() == "call").then_some(&*self.operands)?;
        let has_result = operands.starts_with('(');
        words(if has_result { operands.split_once(')')?.1 } else { operands }).next()
    }
}

impl fmt::Display for PtxModule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}\n.target {}\n.address_size 64", self.version, self.target)?;
        self.items.iter().try_for_each(|item| match item {
            PtxItem::Variable(text) => writeln!(f, "{text};"),
            PtxItem::Function(function) => writeln!(f, "{function}"),
            PtxItem::LineTable(text) => writeln!(f, "{text}"),
        })
    }
}

impl fmt::Display for PtxFunction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { heading, name, parameters, attributes, body, .. } = self;
        write!(f, "{heading} {name}({}) {attributes}", parameters.join(", "))?;
        let Some(body) = body else { return f.write_str(";") };
        f.write_str("\n{\n")?;
        body.iter().try_for_each(|statement| match statement {
            Statement::Label(name) => writeln!(f, "{name}:"),
            Statement::Other(text) => writeln!(f, "{text}"),
            Statement::Instruction(PtxInstruction { guard, opcode, operands }) => {
                writeln!(f, "{guard} {opcode} {operands};")
            }
        })?;
        f.write_str("}")
    }
}
