//! The `edges` example sees a picture as a viewer does.

use std::fs::File;

use image::codecs::jpeg::JpegEncoder;
use image::codecs::png::PngEncoder;
use image::{ExtendedColorType, GrayImage, ImageBuffer, ImageEncoder, Luma};

use crate::programs::{edges::Edges, picture};
use crate::support::{Result, open};

fn save_with_orientation(mut encoder: impl ImageEncoder, orientation: u8) -> Result {
    // A little-endian TIFF header, and a directory with one entry: tag 0x112, a single `short`.
    let exif = [b"II*\0\x08\0\0\0\x01\0\x12\x01\x03\0\x01\0\0\0", &[orientation][..], &[0; 7]];
    encoder.set_exif_metadata(exif.concat())?;
    let marked = GrayImage::from_fn(32, 16, |x, y| Luma([if x < 8 && y < 8 { 255 } else { 0 }]));
    Ok(encoder.write_image(&marked, 32, 16, ExtendedColorType::L8)?)
}

#[test]
fn every_exif_orientation_is_honoured() -> Result {
    let folder = tempfile::tempdir()?;
    let [jpeg, png] = ["photo.jpg", "photo.png"].map(|name| folder.path().join(name));
    // Where the first stored pixel belongs, for the orientations 1 to 8.
    let corners = [(0, 0), (31, 0), (31, 15), (0, 15), (0, 0), (15, 0), (15, 31), (0, 31)];
    for (orientation, corner) in (1..).zip(corners) {
        save_with_orientation(JpegEncoder::new(File::create(&jpeg)?), orientation)?;
        save_with_orientation(PngEncoder::new(File::create(&png)?), orientation)?;
        for path in [&jpeg, &png] {
            let read = picture::read(path)?;
            assert_eq!(read.dimensions(), if orientation < 5 { (32, 16) } else { (16, 32) });
            assert!(read[corner][0] > 200, "{path:?} with orientation {orientation}");
        }
    }
    Ok(())
}

#[test]
fn a_faint_16_bit_picture_has_the_edges_of_a_clear_one() -> Result {
    let (folder, graph) = (tempfile::tempdir()?, Edges::new(&open())?);
    let edges_between = |left: u16, right: u16| -> Result<_> {
        let path = folder.path().join("deep.png");
        ImageBuffer::from_fn(32, 8, |x, _| Luma([if x < 16 { left } else { right }]))
            .save(&path)?;
        Ok(graph.run(32, 8, &picture::read(&path)?)?.edges)
    };
    let clear = edges_between(0, u16::MAX)?;
    assert_eq!((clear[0], clear[15].max(clear[16])), (0, 255));
    assert_eq!(edges_between(3, 90)?, clear);
    assert_eq!(edges_between(60_000, 60_001)?, clear);
    assert_eq!(edges_between(77, 77)?, [0; 256]);
    Ok(())
}
