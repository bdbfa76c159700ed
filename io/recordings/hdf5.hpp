#pragma once

#include <hdf5.h>

#include <utility>

#include "io/recordings/late_library.hpp"

// HDF5, loaded when it is first used. Include this in place of <hdf5.h>. A name that is not listed here fails to link.
namespace dechirp {

DECHIRP_LATE(hdf5_library, H5Acreate2);
DECHIRP_LATE(hdf5_library, H5Aexists);
DECHIRP_LATE(hdf5_library, H5Aget_space);
DECHIRP_LATE(hdf5_library, H5Aget_type);
DECHIRP_LATE(hdf5_library, H5Aopen);
DECHIRP_LATE(hdf5_library, H5Aread);
DECHIRP_LATE(hdf5_library, H5Awrite);
DECHIRP_LATE(hdf5_library, H5Dcreate2);
DECHIRP_LATE(hdf5_library, H5Dget_chunk_info_by_coord);
DECHIRP_LATE(hdf5_library, H5Dget_chunk_storage_size);
DECHIRP_LATE(hdf5_library, H5Dget_create_plist);
DECHIRP_LATE(hdf5_library, H5Dget_offset);
DECHIRP_LATE(hdf5_library, H5Dget_space);
DECHIRP_LATE(hdf5_library, H5Dget_type);
DECHIRP_LATE(hdf5_library, H5Dopen2);
DECHIRP_LATE(hdf5_library, H5Dread);
DECHIRP_LATE(hdf5_library, H5Dread_chunk);
DECHIRP_LATE(hdf5_library, H5Dwrite);
DECHIRP_LATE(hdf5_library, H5Eset_auto2);
DECHIRP_LATE(hdf5_library, H5Fcreate);
DECHIRP_LATE(hdf5_library, H5Fflush);
DECHIRP_LATE(hdf5_library, H5Fget_file_image);
DECHIRP_LATE(hdf5_library, H5Fopen);
DECHIRP_LATE(hdf5_library, H5Idec_ref);
DECHIRP_LATE(hdf5_library, H5P_CLS_FILE_ACCESS_ID_g);
DECHIRP_LATE(hdf5_library, H5P_CLS_FILE_CREATE_ID_g);
DECHIRP_LATE(hdf5_library, H5Pcreate);
DECHIRP_LATE(hdf5_library, H5Pexist);
DECHIRP_LATE(hdf5_library, H5Pget_chunk);
DECHIRP_LATE(hdf5_library, H5Pget_filter2);
DECHIRP_LATE(hdf5_library, H5Pget_layout);
DECHIRP_LATE(hdf5_library, H5Pget_nfilters);
DECHIRP_LATE(hdf5_library, H5Pset);
DECHIRP_LATE(hdf5_library, H5Pset_attr_creation_order);
DECHIRP_LATE(hdf5_library, H5Pset_fapl_core);
DECHIRP_LATE(hdf5_library, H5Pset_file_locking);
DECHIRP_LATE(hdf5_library, H5Screate);
DECHIRP_LATE(hdf5_library, H5Screate_simple);
DECHIRP_LATE(hdf5_library, H5Sget_simple_extent_dims);
DECHIRP_LATE(hdf5_library, H5Sget_simple_extent_ndims);
DECHIRP_LATE(hdf5_library, H5Sget_simple_extent_npoints);
DECHIRP_LATE(hdf5_library, H5Sselect_hyperslab);
DECHIRP_LATE(hdf5_library, H5T_C_S1_g);
DECHIRP_LATE(hdf5_library, H5T_IEEE_F32LE_g);
DECHIRP_LATE(hdf5_library, H5T_NATIVE_DOUBLE_g);
DECHIRP_LATE(hdf5_library, H5T_NATIVE_FLOAT_g);
DECHIRP_LATE(hdf5_library, H5T_NATIVE_INT64_g);
DECHIRP_LATE(hdf5_library, H5T_NATIVE_INT8_g);
DECHIRP_LATE(hdf5_library, H5T_NATIVE_UINT8_g);
DECHIRP_LATE(hdf5_library, H5Tcopy);
DECHIRP_LATE(hdf5_library, H5Tenum_create);
DECHIRP_LATE(hdf5_library, H5Tenum_insert);
DECHIRP_LATE(hdf5_library, H5Tget_class);
DECHIRP_LATE(hdf5_library, H5Tget_sign);
DECHIRP_LATE(hdf5_library, H5Tget_size);
DECHIRP_LATE(hdf5_library, H5Tis_variable_str);
DECHIRP_LATE(hdf5_library, H5Tset_cset);
DECHIRP_LATE(hdf5_library, H5Tset_size);
DECHIRP_LATE(hdf5_library, H5Zfilter_avail);
DECHIRP_LATE(hdf5_library, H5check_version);
DECHIRP_LATE(hdf5_library, H5free_memory);
DECHIRP_LATE(hdf5_library, H5open);

/// Owns any of HDF5's identifiers. That of a call that failed is negative.
class Hdf5Id {
 public:
  explicit Hdf5Id(hid_t id) : id_(id) {}
  Hdf5Id(Hdf5Id&& other) noexcept : id_(std::exchange(other.id_, -1)) {}
  Hdf5Id& operator=(Hdf5Id&&) = delete;
  ~Hdf5Id() {
    if (id_ >= 0) H5Idec_ref(id_);
  }

  operator hid_t() const { return id_; }

 private:
  hid_t id_;
};

/// Keeps HDF5 from printing this thread's errors.
inline void silence_hdf5() { H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr); }

}  // namespace dechirp
