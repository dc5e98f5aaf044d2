//! File headers and frames, as specified in `docs/storage-format.md`.

use serde::Serialize;

use crate::{Error, ErrorKind, Result};

/// Incremented by each change that an older release could not read.
const FORMAT_VERSION: u32 = 1;
const MAGIC: &[u8; 7] = b"ONCILLA";
pub(crate) const FILE_HEADER_LEN: usize = 40;
pub(crate) const FRAME_HEADER_LEN: usize = 24;

/// Generated at random when a data directory is created.
pub(crate) type DatabaseId = [u8; 16];

pub(crate) fn generate_database_id() -> Result<DatabaseId> {
    let mut id = DatabaseId::default();
    getrandom::fill(&mut id).map_err(|error| Error::new(ErrorKind::Io, error.to_string()))?;
    Ok(id)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum FileKind {
    Checkpoint = b'C' as isize,
    Log = b'L' as isize,
}

impl FileKind {
    pub(super) fn format_name(self, number: u64) -> String {
        format!("{}{number:08}", self.get_prefix())
    }

    /// The number in `name`, if it names a file of this kind.
    pub(super) fn parse_number(self, name: &str) -> Option<u64> {
        name.strip_prefix(self.get_prefix())?.parse().ok().filter(|&number| self.format_name(number) == name)
    }

    fn get_prefix(self) -> &'static str {
        match self {
            Self::Checkpoint => "checkpoint-",
            Self::Log => "log-",
        }
    }
}

/// The identity in a file's header.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct FileId {
    pub(super) kind: FileKind,
    pub(super) database: DatabaseId,
    pub(super) number: u64,
}

/// The header of a frame, with a verified header checksum.
#[derive(Clone, Copy, Debug)]
pub(super) struct FrameHeader {
    pub(super) len: u64,
    pub(super) sequence: u64,
    checksum: u32,
}

impl FrameHeader {
    pub(super) fn matches_payload(self, payload: &[u8]) -> bool {
        payload.len() as u64 == self.len && crc32fast::hash(payload) == self.checksum
    }
}

fn read_field<const N: usize>(bytes: &[u8], offset: usize) -> [u8; N] {
    *bytes[offset..].first_chunk().expect("the header is complete")
}

impl FileId {
    pub(super) fn format_name(self) -> String {
        self.kind.format_name(self.number)
    }

    pub(super) fn encode_header(self) -> Vec<u8> {
        let fields =
            [MAGIC, &[self.kind as u8][..], &FORMAT_VERSION.to_le_bytes(), &self.database, &self.number.to_le_bytes()];
        let mut header = fields.concat();
        header.extend(crc32fast::hash(&header).to_le_bytes());
        header
    }

    /// Reads the header at the start of `bytes`. The error says what is wrong with the file.
    pub(super) fn parse(bytes: &[u8], kind: FileKind, number: u64) -> Result<Self, String> {
        if bytes.len() < FILE_HEADER_LEN || !bytes.starts_with(MAGIC) {
            return Err("it does not start with an Oncilla file header.".into());
        }
        let version = u32::from_le_bytes(read_field(bytes, 8));
        if version > FORMAT_VERSION {
            return Err(format!(
                "it has format version {version}, and this release reads only up to {FORMAT_VERSION}."
            ));
        }
        let id = Self { kind, database: read_field(bytes, 12), number };
        if bytes.starts_with(&id.encode_header()) {
            Ok(id)
        } else {
            Err("its header is damaged, or it was renamed.".into())
        }
    }

    /// Fills in the header of `frame`, which will be written at `offset`.
    pub(super) fn write_frame_header(self, offset: u64, sequence: u64, frame: &mut [u8]) {
        let (header, payload) = frame.split_at_mut(FRAME_HEADER_LEN);
        header[..8].copy_from_slice(&(payload.len() as u64).to_le_bytes());
        header[8..16].copy_from_slice(&sequence.to_le_bytes());
        header[16..20].copy_from_slice(&crc32fast::hash(payload).to_le_bytes());
        let checksum = self.compute_header_checksum(offset, header);
        header[20..].copy_from_slice(&checksum);
    }

    /// The header at the start of `bytes`, if it was written at `offset` of this file.
    pub(super) fn parse_frame_header(self, offset: u64, bytes: &[u8]) -> Option<FrameHeader> {
        let header = bytes.get(..FRAME_HEADER_LEN)?;
        (self.compute_header_checksum(offset, header) == read_field(header, 20)).then(|| FrameHeader {
            len: u64::from_le_bytes(read_field(header, 0)),
            sequence: u64::from_le_bytes(read_field(header, 8)),
            checksum: u32::from_le_bytes(read_field(header, 16)),
        })
    }

    /// The frame at the start of `bytes` with its payload, if both checksums match.
    pub(super) fn parse_frame(self, offset: u64, bytes: &[u8]) -> Option<(FrameHeader, &[u8])> {
        let frame = self.parse_frame_header(offset, bytes)?;
        let payload = bytes[FRAME_HEADER_LEN..].get(..frame.len.try_into().ok()?)?;
        frame.matches_payload(payload).then_some((frame, payload))
    }

    /// Includes the file and `offset`, so that neither a misdirected write nor stored user data can be taken for a
    /// frame.
    fn compute_header_checksum(self, offset: u64, header: &[u8]) -> [u8; 4] {
        let mut hasher = crc32fast::Hasher::new();
        for part in [&self.database[..], &self.number.to_le_bytes(), &offset.to_le_bytes(), &header[..20]] {
            hasher.update(part);
        }
        hasher.finalize().to_le_bytes()
    }
}

/// A frame with an empty payload and space for its header.
pub(crate) fn create_empty_frame() -> Vec<u8> {
    vec![0; FRAME_HEADER_LEN]
}

/// Adds `value` to the payload of `frame`.
pub(crate) fn encode_payload(frame: &mut Vec<u8>, value: &(impl Serialize + ?Sized)) -> Result<()> {
    rmp_serde::encode::write_named(frame, value)
        .map_err(|error| Error::invalid(format!("Cannot serialize the value: {error}")))
}
