//! The examples, against plain Rust, at awkward sizes.

#![allow(dead_code, reason = "each example also has a `main`")]

#[path = "../../examples/edges/graph.rs"]
pub(crate) mod edges;
#[path = "../../examples/frames.rs"]
mod frames;
#[path = "../../examples/heat.rs"]
mod heat;
#[path = "../../examples/laplacian.rs"]
mod laplacian;
#[path = "../../examples/overlap.rs"]
mod overlap;
#[path = "../../examples/edges/picture.rs"]
pub(crate) mod picture;
#[path = "../../examples/pyramid.rs"]
mod pyramid;
#[path = "../../examples/search.rs"]
mod search;
#[path = "../../examples/solver.rs"]
mod solver;
#[path = "../../examples/sort.rs"]
mod sort;

use std::collections::HashSet;

use crate::support::{Result, open};

/// Nothing, one, a prime, and more than a work-group but no multiple of it.
const SIZES: [usize; 4] = [0, 1, 97, 300];
const AREAS: [(usize, usize); 5] = [(0, 0), (5, 0), (1, 1), (37, 1), (33, 19)];

#[test]
fn heat() -> Result {
    let ctx = open();
    for ((w, h), steps) in AREAS.into_iter().zip([3, 1, 0, 8, 41]) {
        assert!(heat::verify(&ctx, w as u32, h as u32, steps)? < 1e-3);
    }
    Ok(())
}

#[test]
fn search() -> Result {
    let ctx = open();
    for n in SIZES {
        assert!(search::verify(&ctx, n as u32)? <= n as u32);
    }
    Ok(())
}

#[test]
fn solver() -> Result {
    let ctx = open();
    for n in SIZES {
        assert_eq!(solver::verify(&ctx, n)? == 0, n == 0);
    }
    Ok(())
}

#[test]
fn sort() -> Result {
    let ctx = open();
    for n in SIZES {
        assert!(sort::verify(&ctx, n)?.contains("scan/up"));
    }
    Ok(())
}

#[test]
fn pyramid() -> Result {
    let ctx = open();
    Ok(AREAS.into_iter().try_for_each(|(w, h)| pyramid::verify(&ctx, w, h))?)
}

#[test]
fn laplacian() -> Result {
    let ctx = open();
    for depth in [0, 1, 4, 9] {
        AREAS.into_iter().try_for_each(|(w, h)| laplacian::verify(&ctx, w, h, depth))?;
    }
    Ok(())
}

#[test]
fn frames() -> Result {
    let (ctx, progress) = (open(), indicatif::ProgressBar::hidden());
    SIZES.into_iter().try_for_each(|pixels| frames::verify(&ctx, pixels, 7, &progress))?;
    assert_eq!(progress.position(), 28);
    Ok(())
}

#[test]
fn three_kernels_give_three_times_and_five_get_five_lanes() -> Result {
    let [sequence, side_by_side] = overlap::verify(&open(), 20_000)?;
    let spans =
        ["first", "second", "third"].map(|name| sequence.stage(name).unwrap().samples[0].clone());
    assert!(spans.iter().all(|sample| sample.duration().is_some_and(|time| !time.is_zero())));
    assert!(spans.windows(2).all(|pair| pair[0].end <= pair[1].start));
    let lanes =
        ["a", "b", "c", "d", "e"].map(|name| side_by_side.stage(name).unwrap().samples[0].lane);
    assert_eq!(HashSet::from(lanes).len(), 5);
    Ok(())
}

/// The edge detector in `f64`.
fn edges_of(w: usize, h: usize, rgb: &[u8]) -> Vec<f64> {
    let convolve = |image: &[f64], weights: &[f64], (dx, dy): (isize, isize)| -> Vec<f64> {
        let at = |i: usize, k: isize| {
            let (x, y) =
                ((i % w).saturating_add_signed(k * dx), (i / w).saturating_add_signed(k * dy));
            image[y.min(h - 1) * w + x.min(w - 1)]
        };
        let radius = weights.len() as isize / 2;
        (0..w * h)
            .map(|i| (-radius..).zip(weights).map(|(k, weight)| weight * at(i, k)).sum())
            .collect()
    };
    let grey = rgb
        .chunks(3)
        .map(|p| p.iter().zip([0.299, 0.587, 0.114]).map(|(&c, k)| f64::from(c) * k).sum());
    let bell: Vec<_> = (-4..=4).map(|k| (-f64::from(k * k) / (2.0 * 1.4 * 1.4)).exp()).collect();
    let smooth = convolve(&convolve(&grey.collect::<Vec<_>>(), &bell, (1, 0)), &bell, (0, 1));
    let [dx, dy] = [(1, 0), (0, 1)].map(|(x, y)| {
        convolve(&convolve(&smooth, &[-1.0, 0.0, 1.0], (x, y)), &[1.0, 2.0, 1.0], (y, x))
    });
    let strength: Vec<_> = dx.iter().zip(dy).map(|(dx, dy)| dx.hypot(dy)).collect();
    let peak = strength.iter().copied().fold(1e-6, f64::max);
    strength.iter().map(|strength| 255.0 * strength / peak).collect()
}

#[test]
fn edges() -> Result {
    let ctx = open();
    let graph = edges::Edges::new(&ctx)?;
    for (w, h) in AREAS {
        let rgb: Vec<_> = (0..3 * w * h).map(|_| fastrand::u8(..)).collect();
        let out = graph.run(w as u32, h as u32, &rgb)?;
        assert!(
            out.edges
                .iter()
                .zip(edges_of(w, h, &rgb))
                .all(|(&got, want)| (f64::from(got) - want).abs() < 0.6)
        );
    }
    assert_eq!(graph.run(40, 9, &[201; 1080])?.edges, [0; 360]);
    assert!(!edges::Edges::dag().depends_on("sobel_y", "sobel_x"));
    Ok(())
}

#[test]
fn pictures_of_any_depth_are_read_and_damaged_ones_are_named() -> Result {
    let folder = tempfile::tempdir()?;
    let noise = image::RgbImage::from_fn(64, 64, |_, _| image::Rgb([fastrand::u8(..); 3]));
    let noise = image::DynamicImage::from(noise);
    let kinds: [(_, image::DynamicImage); 3] = [
        ("deep.png", noise.to_rgba16().into()),
        ("grey.png", noise.to_luma8().into()),
        ("photo.jpg", noise.clone()),
    ];
    for (name, picture) in kinds {
        let path = folder.path().join(name);
        picture.save(&path)?;
        let read = picture::read(&path)?;
        assert!(
            read == noise.to_rgb8() || (name.ends_with("jpg") && read.dimensions() == (64, 64))
        );
        let bytes = std::fs::read(&path)?;
        std::fs::write(&path, &bytes[..bytes.len() / 2])?;
        let message = picture::read(&path).unwrap_err();
        assert!(message.contains(name) && !message.contains('\n'), "{message}");
    }
    assert!(picture::read(&folder.path().join("none.png")).unwrap_err().contains("os error 2"));
    Ok(())
}
