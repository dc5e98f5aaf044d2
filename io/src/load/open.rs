//! Opens a file or an upload as text. The format is detected from the magic number, not from the file name.

use std::fs::File;
use std::io::{self, BufReader, Cursor, Read, Seek};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use oncilla_storage::{Context, Result, bail_invalid};

use super::csv_parser::{Format, ROW_END};
use super::{Columns, create_read_error, graphml};
use crate::create_file_error;

/// Decompressed data may be this many times as large as its input, plus [`DECOMPRESSION_ALLOWANCE_BYTES`].
const MAX_COMPRESSION_RATIO: u64 = 200;
const DECOMPRESSION_ALLOWANCE_BYTES: u64 = 32 << 20;

type Stream<'a> = Box<dyn Read + Send + 'a>;

pub(crate) enum Input<'a> {
    File(File),
    Stream(Stream<'a>),
}

pub(crate) struct OpenedInput<'a> {
    pub(super) stream: Stream<'a>,
    /// The columns of Parquet or GraphML, whose rows `stream` encodes in the format of [`Format::for_self_describing`].
    pub(super) columns: Option<Columns>,
}

/// Calls `callback` with the total number of bytes read after each read.
struct CountingReader<R, F> {
    inner: R,
    byte_count: u64,
    callback: F,
}

impl<R: Read, F: FnMut(u64) -> io::Result<()>> Read for CountingReader<R, F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.inner.read(buffer)?;
        self.byte_count += length as u64;
        (self.callback)(self.byte_count).map(|()| length)
    }
}

fn observe_reads<'a>(
    inner: impl Read + Send + 'a,
    callback: impl FnMut(u64) -> io::Result<()> + Send + 'a,
) -> Stream<'a> {
    Box::new(CountingReader { inner, byte_count: 0, callback })
}

/// Wraps `input`, so that it reports the fraction of `size` bytes read as the progress of `phase` in `context`.
pub fn track_read_progress<'a>(
    input: impl Read + Send + 'a,
    size: u64,
    phase: &'static str,
    context: &'a Context,
) -> Box<dyn Read + Send + 'a> {
    observe_reads(input, move |byte_count| {
        context.set_progress(phase, byte_count as f64 / size.max(1) as f64);
        Ok(())
    })
}

fn decompress_with_limit<'a>(
    compressed_stream: Stream<'a>,
    create_decoder: impl FnOnce(Stream<'a>) -> io::Result<Stream<'a>>,
) -> io::Result<Stream<'a>> {
    let compressed_byte_count = Arc::new(AtomicU64::new(0));
    let counter = Arc::clone(&compressed_byte_count);
    let compressed_stream = observe_reads(compressed_stream, move |byte_count| {
        counter.store(byte_count, Relaxed);
        Ok(())
    });
    Ok(observe_reads(create_decoder(compressed_stream)?, move |byte_count| {
        if byte_count <= DECOMPRESSION_ALLOWANCE_BYTES + MAX_COMPRESSION_RATIO * compressed_byte_count.load(Relaxed) {
            return Ok(());
        }
        Err(io::Error::other(format!(
            "the compression ratio of the file exceeds {MAX_COMPRESSION_RATIO}; decompress it first"
        )))
    }))
}

/// Encodes rows as CSV text.
struct CsvRowEncoder<I> {
    rows: I,
    buffer: Cursor<Vec<u8>>,
}

impl<I: Iterator<Item = io::Result<Vec<String>>>> Read for CsvRowEncoder<I> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.buffer.position() == self.buffer.get_ref().len() as u64 {
            self.buffer.set_position(0);
            let text = self.buffer.get_mut();
            text.clear();
            while text.len() < buffer.len()
                && let Some(row) = self.rows.next()
            {
                for cell in row? {
                    oncilla_functions::quote_csv_field(&cell).for_each(|fragment| text.extend(fragment.as_bytes()));
                    text.push(b',');
                }
                text.pop();
                text.push(ROW_END as u8);
            }
        }
        self.buffer.read(buffer)
    }
}

fn encode_table<'a>(
    columns: Columns,
    rows: impl Iterator<Item = io::Result<Vec<String>>> + Send + 'a,
) -> OpenedInput<'a> {
    OpenedInput { stream: Box::new(CsvRowEncoder { rows, buffer: Cursor::default() }), columns: Some(columns) }
}

impl<'a> Input<'a> {
    pub(super) fn from_file(path: &Path) -> Result<Self> {
        File::open(path).map(Self::File).map_err(|cause| create_file_error(path, &cause))
    }

    pub(super) fn open(
        mut self,
        format: &Format,
        phase: &'static str,
        context: &'a Context,
    ) -> Result<OpenedInput<'a>> {
        let mut magic = Vec::new();
        let reader: &mut dyn Read = match &mut self {
            Self::File(file) => file,
            Self::Stream(stream) => stream,
        };
        reader.take(5).read_to_end(&mut magic).map_err(create_read_error)?;
        // The magic number is followed by a page header or the footer, which distinguishes it from text.
        if magic.strip_prefix(oncilla_parquet::MAGIC) == Some(&[0x15]) {
            let rows = self.open_parquet(magic).map_err(create_read_error)?;
            context.reserve(rows.max_row_group_bytes)?;
            return Ok(encode_table(rows.columns.clone(), rows));
        }
        let remaining_stream = match self {
            Self::File(file) => {
                let size = file.metadata().map_err(create_read_error)?.len();
                track_read_progress(file, size, phase, context)
            }
            Self::Stream(stream) => stream,
        };
        let full_stream: Stream<'a> = Box::new(Cursor::new(magic.clone()).chain(remaining_stream));
        let decompressed_stream = match magic[..] {
            [0x1f, 0x8b, ..] => decompress_with_limit(full_stream, |compressed_stream| {
                Ok(Box::new(flate2::read::MultiGzDecoder::new(compressed_stream)))
            }),
            [0x28, 0xb5, 0x2f, 0xfd, ..] => decompress_with_limit(full_stream, |compressed_stream| {
                Ok(Box::new(zstd::Decoder::new(compressed_stream)?))
            }),
            [b'P', b'K', 3, 4, ..] => {
                bail_invalid!("The file is a zip archive or a workbook. Extract it, or save it as CSV.")
            }
            _ => Ok(full_stream),
        };
        let decompressed_stream = decompressed_stream.map_err(create_read_error)?;
        let Some(kind) = format.graphml else { return Ok(OpenedInput { stream: decompressed_stream, columns: None }) };
        let rows = graphml::RowReader::new(BufReader::new(format.create_decoder(decompressed_stream)), kind)
            .map_err(create_read_error)?;
        Ok(encode_table(rows.columns.clone(), rows))
    }

    fn open_parquet(self, mut prefix: Vec<u8>) -> io::Result<oncilla_parquet::RowReader> {
        match self {
            Self::File(mut file) => file.rewind().and_then(|()| oncilla_parquet::RowReader::from_file(file)),
            Self::Stream(mut remaining_stream) => {
                remaining_stream.read_to_end(&mut prefix).and_then(|_| oncilla_parquet::RowReader::from_bytes(prefix))
            }
        }
    }
}
