//! Points a build log at the user's files, for drivers that ignore `#line` in their messages.

/// `text` is what the driver was given.
pub fn relocate(log: &str, text: &str) -> String {
    let marks = text.lines().zip(1..).filter_map(|(line, physical): (_, u64)| {
        let (number, file) = line.strip_prefix("#line ")?.split_once(' ')?;
        Some((physical, number.parse::<u64>().ok()?, file.trim_matches('"')))
    });
    let marks: Vec<_> = marks.collect();
    let moved = |message: &str| {
        let (file, rest) = message.split_once(':')?;
        let (line, rest) = rest.split_once(':')?;
        // A driver's own name for the text is like `input.cl` or `<kernel>`.
        let is_stand_in = !file.contains(['/', '\\']) && !marks.iter().any(|mark| mark.2 == file);
        let line: u64 = line.parse().ok().filter(|_| is_stand_in && !file.ends_with(".h"))?;
        let &(physical, first, file) = marks.iter().rfind(|mark| mark.0 < line)?;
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
}
