//! Turns a file, however an editor saved it, into clean text.

/// Decodes UTF-8, UTF-16 or Latin-1, and ends every line with `\n`.
pub(super) fn decode(bytes: &[u8]) -> Result<String, &'static str> {
    match bytes {
        [0xff, 0xfe, 0, 0, ..] | [0, 0, 0xfe, 0xff, ..] => Err("it is UTF-32; save it as UTF-8"),
        [0xff, 0xfe, ..] | [1..=0xff, 0, 1..=0xff, 0, ..] => utf16(bytes, u16::from_le_bytes),
        [0xfe, 0xff, ..] | [0, 1..=0xff, 0, 1..=0xff, ..] => utf16(bytes, u16::from_be_bytes),
        _ => {
            // Byte by byte, because a Latin-1 comment may have been pasted into a UTF-8 file.
            let mut text = String::with_capacity(bytes.len());
            for chunk in bytes.utf8_chunks() {
                text.push_str(chunk.valid());
                text.extend(chunk.invalid().iter().map(|&byte| char::from(byte)));
            }
            clean(&text)
        }
    }
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String, &'static str> {
    const DAMAGED: &str = "it looks like UTF-16 but is damaged; save it as UTF-8";
    let (pairs, []) = bytes.as_chunks() else { return Err(DAMAGED) };
    let units: Vec<_> = pairs.iter().copied().map(unit).collect();
    clean(&String::from_utf16(&units).map_err(|_| DAMAGED)?)
}

pub(super) fn clean(text: &str) -> Result<String, &'static str> {
    // DOS editors end a file with Ctrl-Z, and some tools pad it with NULs.
    let text = text.trim_end_matches(['\u{1a}', '\0']);
    if text.contains('\0') {
        return Err("it holds NUL bytes, so it is not text");
    }
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let mut text = text.replace('\u{feff}', "").replace('\u{a0}', " ");
    if !text.ends_with('\n') {
        text.push('\n');
    }
    Ok(text)
}
