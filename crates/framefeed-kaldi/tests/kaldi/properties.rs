use framefeed_core::DenseSamples;
use framefeed_kaldi::{Archive, ArkOptions, ArkWriter, ScriptLine};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::fixtures::*;

fn bits(values: &[f32]) -> Vec<u32> {
    values.iter().map(|value| value.to_bits()).collect()
}

fn matrices(value: impl Strategy<Value = f32> + Clone) -> impl Strategy<Value = (usize, Vec<f32>)> {
    (1..20usize, 1..20usize).prop_flat_map(move |(rows, dim)| (Just(dim), vec(value.clone(), rows * dim)))
}

/// One value of a `CM` matrix, as Kaldi computes it.
fn cm_value([min, range]: [f32; 2], percentiles: [u16; 4], byte: u8) -> f32 {
    let p = percentiles.map(|stored| min + range * (1.0 / 65535.0f64) as f32 * f32::from(stored));
    let (low, high, steps, of) = match byte {
        0..=64 => (p[0], p[1], byte, 64.0),
        65..=192 => (p[1], p[2], byte - 64, 128.0),
        _ => (p[2], p[3], byte - 192, 63.0),
    };
    (f64::from(low) + f64::from((high - low) * f32::from(steps)) * (1.0 / of)) as f32
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 96,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn what_is_written_is_read_back(
        (dim, stored) in matrices(any::<f32>()), ids in vec(any::<i32>(), 0..9), key in "[a-zé/.:]{1,300}", text: bool,
    ) {
        let folder = Folder::new();
        let options = ArkOptions::default().script(folder.path().join("a.scp")).listed_as("a.ark").text(text);
        let mut writer = ArkWriter::create(folder.path().join("a.ark"), &options)?;
        let wide: Vec<f64> = stored.iter().map(|&value| f64::from(value) / 3.0).collect();
        writer.append_matrix(key.as_bytes(), &DenseSamples::from_f32(stored.clone(), dim)?)?;
        writer.append_integers(b"IDS", &ids)?;
        writer.append_vector(b"WIDE", &DenseSamples::from_f64(wide.clone(), dim)?)?;
        writer.finish()?;

        let read: Vec<_> = Archive::open(folder.path().join("a.ark"))?.collect::<Result<_, _>>()?;
        prop_assert_eq!((read.len(), &read[0].0[..]), (3, key.as_bytes()));
        prop_assert_eq!(read[1].1.integers()?, ids);
        prop_assert_eq!(read[2].1.samples_f64()?.to_vec_f64(), wide);
        prop_assert_eq!(bits(&values(&folder.open("a.scp")?)[0]), bits(&stored));
    }

    #[test]
    fn compression_keeps_values_to_within_a_step((dim, stored) in matrices(-50.0..50.0f32)) {
        let folder = Folder::new();
        let mut writer = ArkWriter::create(folder.path().join("a.ark"), &ArkOptions::default().compress(true))?;
        writer.append_matrix(b"a", &DenseSamples::from_f32(stored.clone(), dim)?)?;
        writer.finish()?;
        let read = values(&folder.open("a.ark")?).remove(0);
        prop_assert_eq!(read.len(), stored.len());
        prop_assert!(read.iter().zip(&stored).all(|(read, stored)| (read - stored).abs() < 100.0 / 126.0));
    }

    #[test]
    fn any_part_of_a_compressed_matrix_has_kaldis_bits(
        scale in [-50.0..50.0f32, 0.0..99.0f32], table in vec(any::<[u16; 4]>(), 1..30), rows in 1..30usize,
        bytes in vec(any::<u8>(), 900), cuts: [usize; 4],
    ) {
        let (folder, dim) = (Folder::new(), table.len());
        let mut data: Vec<u8> = table.as_flattened().iter().flat_map(|stored| stored.to_le_bytes()).collect();
        data.extend(&bytes[..rows * dim]);
        folder.write("a.ark", compressed("a", "CM ", scale, [rows as i32, dim as i32], &data));
        let (top, left) = (cuts[0] % rows, cuts[1] % dim);
        let (right, skipped) = (left + cuts[2] % (dim - left), cuts[3] % (rows - top));
        folder.write("a.scp", format!("a a.ark:2[{top}:{},{left}:{right}]", rows - 1));

        let cells = (top + skipped..rows).flat_map(|row| (left..=right).map(move |column| (row, column)));
        let expected: Vec<f32> =
            cells.map(|(row, column)| cm_value(scale, table[column], bytes[column * rows + row])).collect();
        let mut read = vec![0.0; expected.len()];
        folder.open("a.scp")?.read(0)?.read(skipped..rows - top, &mut read);
        prop_assert_eq!(bits(&read), bits(&expected));
    }

    #[test]
    fn damage_spares_the_entries_before_it(changes in vec((0..150usize, any::<u8>()), 0..4), len in 0..200usize) {
        let mut tail = [
            compressed("b", "CM ", [0.0, 1.0], [2, 1], &[7; 10]),
            compressed("c", "CM2 ", [0.0, 1.0], [1, 1], &[7; 2]),
            binary("d", "", &[2, 5, 7], &[]),
            b"e  [\n 1 \n 2 ]\nf 1 2\ng [ 1 ]\n".to_vec(),
            binary("h", "DM ", &[4, 1], &[0; 32]),
        ].concat();
        changes.into_iter().for_each(|(at, byte)| tail[at] = byte);
        tail.truncate(len);
        let bytes = [matrix("first", 1, &[1.0]), tail].concat();
        for (_, object) in Archive::parse(bytes.clone())?.flatten() {
            let header = *object.header();
            if let Ok(samples) = object.samples() {
                prop_assert_eq!(samples.to_vec().len(), (header.rows * header.columns) as usize);
            }
            if let Ok(ids) = object.integers() {
                prop_assert_eq!(ids.len(), (header.rows * header.columns) as usize);
            }
        }
        let folder = Folder::new();
        folder.write("a.ark", bytes);
        prop_assert_eq!(folder.open("a.ark")?.read(0)?.to_vec(), [1.0]);
    }

    #[test]
    fn a_script_line_is_parsed_or_refused_with_its_key(target in r"[a0-9:,\[\]| .]{0,14}") {
        let line = format!("key {target}");
        match ScriptLine::parse(line.as_bytes()) {
            Ok(parsed) => prop_assert!(!parsed.path.is_empty() && !target.trim().ends_with('|')),
            Err(error) => prop_assert_eq!(error.key().unwrap(), "key"),
        }
    }
}
