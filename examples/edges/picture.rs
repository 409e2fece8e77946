//! Reads and writes picture files, with errors of one line.

use std::fs;
use std::io::Cursor;
use std::path::Path;

use image::metadata::Orientation;
use image::{DynamicImage, ExtendedColorType, ImageDecoder, ImageFormat, ImageReader, RgbImage};

/// Any PNG or JPEG, whatever its name says, the way up that a viewer shows it.
pub fn read(path: &Path) -> Result<RgbImage, String> {
    let decode = || -> Result<_, Box<dyn std::error::Error>> {
        let bytes = fs::read(path)?;
        let mut reader = ImageReader::new(Cursor::new(&bytes)).with_guessed_format()?;
        match reader.format() {
            Some(ImageFormat::Png) => {}
            Some(ImageFormat::Jpeg) if is_whole_jpeg(&bytes) => {}
            Some(ImageFormat::Jpeg) => return Err("the JPEG file is cut short".into()),
            _ => return Err("it is neither a PNG nor a JPEG file".into()),
        }
        let mut limits = image::Limits::default();
        limits.max_alloc = Some(4 << 30);
        reader.limits(limits.clone());
        let mut decoder = reader.into_decoder()?;
        limits.reserve(decoder.total_bytes())?;
        // Damaged metadata is no reason to refuse the pixels.
        let orientation = decoder.orientation().unwrap_or(Orientation::NoTransforms);
        let mut picture = DynamicImage::from_decoder(decoder)?;
        picture.apply_orientation(orientation);
        Ok(to_8_bits(picture))
    };
    decode().map_err(|cause| one_line("read", path, &cause))
}

/// A deeper picture may keep all its detail in the low bits, so its range is stretched first. That
/// changes no edge, since their strengths are relative.
fn to_8_bits(picture: DynamicImage) -> RgbImage {
    if picture.color().bytes_per_pixel() == picture.color().channel_count() {
        return picture.into_rgb8();
    }
    let deep = picture.into_rgb16();
    let [least, most] = [deep.iter().min(), deep.iter().max()].map(|end| *end.unwrap_or(&0));
    let scale = 255.0 / f32::from((most - least).max(1));
    RgbImage::from_fn(deep.width(), deep.height(), |x, y| {
        deep[(x, y)].0.map(|level| (f32::from(level - least) * scale).round() as u8).into()
    })
}

/// The decoder would fill the missing part with grey. Scan data holds no marker but restarts, so
/// the file is whole if an end marker follows a scan, outside any segment.
fn is_whole_jpeg(mut bytes: &[u8]) -> bool {
    loop {
        bytes = match *bytes {
            [0xFF, 0xD9, ..] => return true,
            [0xFF, 0xC0..=0xCF | 0xDA..=0xFE, high, low, ..] => {
                bytes.get(2 + usize::from(u16::from_be_bytes([high, low]))..).unwrap_or_default()
            }
            [_, ref rest @ ..] => rest,
            [] => return false,
        };
    }
}

pub fn write_grey_png(path: &Path, width: u32, height: u32, pixels: &[u8]) -> Result<(), String> {
    let (colour, format) = (ExtendedColorType::L8, ImageFormat::Png);
    image::save_buffer_with_format(path, pixels, width, height, colour, format)
        .map_err(|cause| one_line("write", path, &cause))
}

pub fn one_line(action: &str, path: &Path, cause: &dyn std::fmt::Display) -> String {
    let cause = cause.to_string();
    let words: Vec<_> = cause.split_whitespace().collect();
    format!("cannot {action} {}: {}", path.display(), words.join(" "))
}
