//! Points a build log at the user's files: with `#line`, and by hand for drivers that ignore that.

use super::Location;

/// The name is a string literal of C, in which `src\util.rs` would hold a broken escape.
pub(super) fn line_directive(line: usize, file: &str) -> String {
    let escaped = file.replace('\\', r"\\").replace('"', "\\\"").replace('?', r"\?");
    format!("#line {line} \"{}\"\n", escaped.replace(char::is_control, "_"))
}

fn unescape(literal: &str) -> Option<String> {
    let mut characters = literal.strip_prefix('"')?.strip_suffix('"')?.chars();
    let next =
        || characters.next().and_then(|c| if c == '\\' { characters.next() } else { Some(c) });
    Some(std::iter::from_fn(next).collect())
}

/// Each `#line` of a text: where it stands, and the line and the file that it names.
fn marks(text: &str) -> Vec<(u64, u64, String)> {
    let marks = text.lines().zip(1..).filter_map(|(line, physical): (_, u64)| {
        let (number, file) = line.strip_prefix("#line ")?.split_once(' ')?;
        Some((physical, number.parse::<u64>().ok()?, unescape(file)?))
    });
    marks.collect()
}

/// Where a line of a program's embedded text has come from.
pub fn original_location(text: &str, line: u32) -> Option<Location> {
    let (physical, first, file) = marks(text).into_iter().rfind(|mark| mark.0 < line.into())?;
    let line = first.checked_add(u64::from(line) - physical - 1)?.try_into().ok()?;
    Some(Location { file, line })
}

/// `text` is what the driver was given.
pub fn relocate(log: &str, text: &str) -> String {
    let marks = marks(text);
    let moved = |message: &str| {
        let (file, rest) = message.split_once(':')?;
        let (line, rest) = rest.split_once(':')?;
        // A driver's own name for the text is like `input.cl` or `<kernel>`.
        let is_stand_in = !file.contains(['/', '\\']) && !marks.iter().any(|mark| mark.2 == file);
        let line: u64 = line.parse().ok().filter(|_| is_stand_in && !file.ends_with(".h"))?;
        let (physical, first, file) = marks.iter().rfind(|mark| mark.0 < line)?;
        Some(format!("{file}:{}:{rest}", first + line - physical - 1))
    };
    let lines = log.lines().map(|message| moved(message).unwrap_or_else(|| message.into()));
    lines.collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_the_drivers_own_name_is_replaced() {
        let text = "#define A 1\n#line 1 \"a.cl\"\none\n#line 7 \"b.h\"\nseven\neight\n";
        let log =
            "<kernel>:6:2: error: x\na.cl:1:1: note: y\nopencl-c.h:5:1: note: z\n  code: here";
        let want = "b.h:8:2: error: x\na.cl:1:1: note: y\nopencl-c.h:5:1: note: z\n  code: here";
        assert_eq!(super::relocate(log, text), want);
    }

    #[test]
    fn a_name_survives_being_escaped() {
        let name = r#"src\util "new"??/.rs"#;
        let text = super::line_directive(7, name);
        assert_eq!(text.trim_end(), r#"#line 7 "src\\util \"new\"\?\?/.rs""#);
        assert_eq!(super::relocate("<kernel>:2:1: x", &text), format!("{name}:7:1: x"));
    }
}
