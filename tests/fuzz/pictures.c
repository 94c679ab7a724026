/* A picture is decoded, and a config is applied to a small picture. */
#include "fuzz.h"
#include "io/picture/prepare.h"

static void sow_pictures(seed_folder *seeds) {
    static const char *const configs[] = {
        "PreProcess: {transform_ops: [ResizeImage: {resize_short: 9, interpolation: area}, CropImage: {size: [4, 6]}, "
        "DetResizeForTest: {resize_long: 40, limit_type: max}, NormalizeImage: {scale: 1./255.}, ToCHWImage]}",
        "Preprocess: [{type: Resize, target_size: &s [12, 20], keep_ratio: true, interp: 4}, {type: Pad, size: *s}, "
        "{type: Permute, to_bgr: true}, {type: PadStride, stride: 8}]\ndraw_threshold: 0.5",
        "Deploy: {transforms: [{type: Resize, target_size: [3, 2], interp: CUBIC}, {type: Normalize, std: [1, 2, 3]}]}",
    };
    add_seed_files(seeds, "{tests/io/pictures/*.{bmp,jpg,png},examples/*/*.yml}");
    for (size_t i = 0; i < PT_COUNT(configs); i++)
        add_seed(seeds, bytes_of(configs[i]));
}

static void run_pictures(pt_arena *arena, pt_bytes input) {
    pt_error error;
    pt_picture picture;
    if (pt_is_picture(input)) {
        pt_picture_decode(arena, input, &picture, &error);
        return;
    }
    const pt_config *config = pt_config_parse(arena, "config", input, &error);
    pt_var image = {.name = "image", .dtype = PT_FP32}, factor = {.name = "scale_factor", .dtype = PT_FP32};
    if (config && pt_picture_new(arena, 5, 7, true, &picture, &error))
        pt_prepare_picture(arena, config, picture, (pt_var_list){(pt_var *[]){&image, &factor}, 2, 2},
                           &(pt_named_tensors){0}, &(pt_view){0}, &error);
}

const fuzz_target pictures_target = {"pictures", sow_pictures, run_pictures, NULL};
