//! Takes `-D` and `-I` out of OpenCL build options.

use std::path::PathBuf;

use super::Error;

#[derive(Debug, Default)]
pub(super) struct Options {
    /// The `-D` and `-U` options as directives. Drivers disagree on quoting in options, but not on
    /// source text.
    pub directives: String,
    pub include_folders: Vec<PathBuf>,
    /// Left for the driver.
    pub others: Vec<String>,
}

impl Options {
    pub fn parse(options: &str) -> Result<Self, Error> {
        let mut parsed = Self::default();
        let mut words = split(options)?.into_iter();
        while let Some(word) = words.next() {
            let Some((flag @ ("-D" | "-U" | "-I"), attached)) = word.split_at_checked(2) else {
                parsed.others.push(word);
                continue;
            };
            let value = if attached.is_empty() { words.next() } else { Some(attached.into()) };
            let value = value.ok_or_else(|| {
                Error::new(None, format!("the build option `{flag}` needs a value"))
            })?;
            match (flag, value.split_once('=')) {
                ("-I", _) => parsed.include_folders.push(value.replace('\\', "/").into()),
                ("-U", _) => parsed.directives += &format!("#undef {value}\n"),
                (_, Some((name, body))) => parsed.directives += &format!("#define {name} {body}\n"),
                (_, None) => parsed.directives += &format!("#define {value} 1\n"),
            }
        }
        Ok(parsed)
    }

    /// Whether the compiler may rearrange floating-point arithmetic, as `-cl-fast-relaxed-math` lets it.
    pub fn relaxes_floats(&self) -> bool {
        const PARTS: [&str; 8] = [
            "math",
            "mad-enable",
            "signed-zero",
            "denorm",
            "fp-contract",
            "fp-model",
            "honor",
            "Ofast",
        ];
        self.others.iter().any(|word| PARTS.iter().any(|part| word.contains(part)))
    }

    /// Without that, a program is in OpenCL C 1.2.
    pub fn selects_a_standard(&self) -> bool {
        self.others.iter().any(|word| word.starts_with("-cl-std="))
    }

    /// References, templates and overloaded operators can write where C only reads.
    pub fn selects_cpp(&self) -> bool {
        self.others.iter().any(|word| word.to_lowercase().starts_with("-cl-std=clc++"))
    }
}

/// Splits at blanks outside double quotes. Unlike a shell, it keeps the backslashes of a path.
fn split(options: &str) -> Result<Vec<String>, Error> {
    let (mut words, mut word, mut quoted) = (Vec::new(), String::new(), false);
    let mut characters = options.chars().peekable();
    while let Some(character) = characters.next() {
        match character {
            '\0' => return Err(Error::new(None, "the build options hold a NUL character")),
            '\\' if characters.next_if_eq(&'"').is_some() => word.push('"'),
            '"' => quoted = !quoted,
            blank if blank.is_whitespace() && quoted => word.push(' '),
            blank if blank.is_whitespace() => words.push(std::mem::take(&mut word)),
            other => word.push(other),
        }
    }
    if quoted {
        return Err(Error::new(None, "the build options have an unclosed quote"));
    }
    words.push(word);
    words.retain(|word| !word.is_empty());
    Ok(words)
}
