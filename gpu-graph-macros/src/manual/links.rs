//! Gives the inline links of a Markdown page other targets.

use std::io;

/// `destination` gets each path that the page at `page` links to, counted from the root. Where it
/// gives nothing, only the link's text stays.
pub fn rewrite(
    text: &str,
    page: &str,
    destination: impl Fn(&str) -> io::Result<Option<String>>,
) -> io::Result<String> {
    let (mut output, mut done) = (String::new(), 0);
    for Link { open, close, end } in links(text) {
        let (label, target) = (&text[open + 1..close], &text[close + 2..end]);
        let (path, anchor) = target.split_at(target.find('#').unwrap_or(target.len()));
        if path.is_empty() || path.contains("://") || open < done {
            continue;
        }
        output += &text[done..open];
        output += &match destination(&joined(page, path))? {
            Some(new) => format!("[{label}]({new}{anchor})"),
            None => label.into(),
        };
        done = end + 1;
    }
    Ok(output + &text[done..])
}

/// A picture as a URL, since rustdoc copies no files.
pub fn embedded_svg(picture: &[u8]) -> String {
    let escaped = picture.iter().map(|&byte| match byte {
        _ if byte.is_ascii_alphanumeric() => char::from(byte).into(),
        _ => format!("%{byte:02X}"),
    });
    format!("data:image/svg+xml,{}", escaped.collect::<String>())
}

/// Where `[label](target)` has its `[`, its `]` and its `)`.
struct Link {
    open: usize,
    close: usize,
    end: usize,
}

/// Those outside code, where `k[n](x)` is a call.
fn links(text: &str) -> Vec<Link> {
    let (mut links, mut open_brackets, mut at) = (Vec::new(), Vec::new(), 0);
    while let Some(skipped) = text[at..].find(['`', '[', ']']) {
        at += skipped;
        let rest = &text[at..];
        let ticks = &rest[..rest.len() - rest.trim_start_matches('`').len()];
        if !ticks.is_empty() {
            at += rest[ticks.len()..].find(ticks).map_or(0, |code| code + ticks.len());
        } else if rest.starts_with('[') {
            open_brackets.push(at);
        } else if let Some(open) = open_brackets.pop().filter(|_| rest.starts_with("](")) {
            links.extend(rest.find(')').map(|end| Link { open, close: at, end: at + end }));
        }
        at += ticks.len().max(1);
    }
    links
}

/// The path from the root of what `page` calls `path`.
fn joined(page: &str, path: &str) -> String {
    let mut parts: Vec<_> = page.split('/').collect();
    parts.pop();
    for part in path.split('/') {
        match part {
            "" | "." => {}
            ".." => _ = parts.pop(),
            name => parts.push(name),
        }
    }
    parts.join("/")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rewritten(text: &str) -> String {
        let destination =
            |path: &str| Ok((!path.starts_with("scripts")).then(|| format!("/{path}")));
        rewrite(text, "docs/page.md", destination).unwrap()
    }

    #[test]
    fn paths_count_from_the_root_and_keep_their_anchors() {
        assert_eq!(
            rewritten("[a\n`[b]`](c.md#d), ![e](../f/)."),
            "[a\n`[b]`](/docs/c.md#d), ![e](/f)."
        );
    }

    #[test]
    fn a_link_with_no_destination_leaves_its_text() {
        assert_eq!(rewritten("Run [`it`](../scripts/it)."), "Run `it`.");
    }

    #[test]
    fn code_and_other_links_stay() {
        let text =
            "`k[n](x)` ``a ` k[n](x)`` [a](#b) [c](https://d.example)\n```text\n` k[n](x)\n```";
        assert_eq!(rewritten(text), text);
    }
}
