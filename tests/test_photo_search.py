"""Training, export and encode_image, on a tiny random SigLIP."""

import io
import json
import multiprocessing
import pickle
import shutil
import subprocess
import sys
import tarfile
from dataclasses import replace

import numpy as np
import pytest
import torch
from conftest import EXAMPLES
from PIL import Image
from safetensors.torch import load_file
from test_cuda_graphs import check_kernels

from export import parity
from export.photo_graph import add_photo_graphs
from export.photo_parity import measure_photos
from export.to_onnx import build
from recipe_embed import Recipe, RecipeEmbedder, RecipeError, read_recipes
from recipe_embed.backbone import BACKBONE_WEIGHTS, FOLDER_VARIABLE
from recipe_embed.bundles import WEIGHTS, file_checksum, write_manifest
from recipe_embed.features import featurise
from recipe_embed.photo_engine import PHOTO_HEAD
from training.__main__ import main
from training.checkpoint import Checkpoint
from training.commands.photos import _training_recipes
from training.corpus import example
from training.look import Look
from training.photos.fitting import Examples, HeadSettings, centred, fit_head, new_head
from training.photos.head import PhotoHead, load_head, read_origin, save_head
from training.photos.hubs import fit_photo_hubness, fit_recipe_hubness, photo_vectors
from training.photos.joint import joint_losses, train_jointly
from training.photos.pairs import Pair, read_pairs
from training.photos.siglip import Siglip, caption_key
from training.photos.stand_ins import captions, choose_captions
from training.word_bags import WordBags

RECIPES = json.loads(EXAMPLES.read_text("utf-8"))
TRAINING = 8


@pytest.fixture(scope="module")
def siglip(tmp_path_factory, tiny_bert):
    from transformers import AutoTokenizer, SiglipConfig, SiglipModel

    folder, tokenizer = tmp_path_factory.mktemp("siglip"), AutoTokenizer.from_pretrained(tiny_bert, pad_token="[PAD]")
    tokenizer.save_pretrained(folder)
    sizes = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4, "intermediate_size": 48}
    text = {**sizes, "vocab_size": len(tokenizer), "bos_token_id": None, "eos_token_id": None}
    torch.manual_seed(0)
    model = SiglipModel(SiglipConfig(text_config=text, vision_config={**sizes, "image_size": 32, "patch_size": 8}))
    for parameter in model.parameters():
        if parameter.ndim == 1:  # they start at zero or one, where a misplaced one would go unseen
            parameter.data += 0.1 * torch.randn_like(parameter)
    model.save_pretrained(folder)
    return folder


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("pairs"), np.random.default_rng(0)
    paths = [folder / f"{number}.png" for number in range(len(RECIPES))]
    for path in paths:
        Image.fromarray(rng.integers(0, 256, (3, 3, 3), np.uint8)).resize((70, 45)).save(path)
    splits = ["train"] * TRAINING + ["test"] * (len(paths) - TRAINING)
    pairs = [{**r, "photo": path.name, "split": s} for r, path, s in zip(RECIPES, paths, splits, strict=True)]
    (folder / "pairs.json").write_text(json.dumps(pairs))
    return paths


@pytest.fixture(scope="module")
def run(siglip, photos):
    def command(action, model, *more):
        folder = photos[0].parent
        shared = [folder / "pairs.json", "--model", model, "--backbone", siglip, "--cache", folder / "cache"]
        main(["photos", action, *map(str, [*shared, "--device", "cpu", *more])])

    return command


@pytest.fixture(scope="module")
def bundle(run, tiny_bundle, tmp_path_factory):
    folder = tmp_path_factory.mktemp("photo")
    look = ["--look-dim", 8, "--look-width", 16, "--look-hidden", 16, "--query-batches", 2, "--hub-steps", 5]
    losses = ["--stand-in-loss", 0.1, "--teacher-loss", 0.1]  # a random SigLIP's captions say nothing of its photos
    run("fit", tiny_bundle, "-o", folder / "checkpoint", "--steps", 150, "--rate", 0.02, *look, *losses)
    build(folder / "checkpoint", folder / "bundle")
    return folder / "bundle"


def with_head(text_bundle, checkpoint, folder):
    """What the exporter would write, without tracing the text graphs again."""
    shutil.copytree(text_bundle, folder)
    add_photo_graphs(checkpoint, folder)
    write_manifest(folder, 0.5)
    return folder


@pytest.fixture(scope="module")
def embedder(bundle, siglip):
    return RecipeEmbedder(bundle, device="cpu", threads=2, backbone=siglip)


def test_training_photos_find_their_recipes(embedder, photos):
    scores = embedder.encode_image(photos[:TRAINING]) @ embedder.encode(RECIPES[:TRAINING]).T
    assert (scores.argmax(1) == np.arange(TRAINING)).mean() >= 0.75


def test_a_look_lengthens_the_vectors_and_leaves_their_start_as_it_was(embedder, tiny_bundle):
    before = RecipeEmbedder(tiny_bundle, device="cpu")
    assert embedder.dim == before.dim + (8 if Checkpoint.load(tiny_bundle).lexicon else 0)
    assert np.allclose(embedder.encode(RECIPES, dim=before.dim), before.encode(RECIPES), atol=1e-5)
    assert np.allclose(embedder.encode_query("soup", dim=before.dim), before.encode_query("soup"), atol=1e-5)


def test_the_text_graphs_with_a_look_follow_pytorch_and_have_cuda_kernels(bundle):
    assert [str(result) for result in parity.measure(bundle, list(read_recipes(EXAMPLES))) if not result.holds] == []
    check_kernels(bundle)


def test_a_second_head_leaves_the_text_weights_alone(run, bundle, tmp_path):
    run("fit", bundle, "-o", tmp_path / "out", "--steps", 2, "--stand-ins", 0, "--hub-steps", 2)
    assert file_checksum(tmp_path / "out" / WEIGHTS) == file_checksum(bundle / WEIGHTS)
    assert file_checksum(tmp_path / "out" / PHOTO_HEAD) != file_checksum(bundle / PHOTO_HEAD)


def test_every_precision_follows_transformers_from_the_file_on(bundle, siglip, photos):
    results = measure_photos(bundle, photos, siglip)
    assert [str(result) for result in results if not result.holds] == []
    assert len(results) == 3


def test_a_vector_does_not_depend_on_its_company_or_its_form(embedder, photos):
    together = embedder.encode_image(iter([photos[0], photos[1].read_bytes(), Image.open(photos[2])]))
    assert together.shape == (3, embedder.dim)
    assert np.allclose(np.linalg.norm(together, axis=1), 1)
    assert np.allclose([embedder.encode_image(photo) for photo in photos[:3]], together, atol=1e-6)


def test_output_options(embedder, photos):
    assert embedder.encode_image([]).shape == (0, embedder.dim)
    assert embedder.encode_image(photos[0], dim=16, precision="int8", progress=True).dtype == np.int8
    bits = embedder.encode_image(photos[:2], dim=16, precision="binary")
    assert (bits == np.packbits(embedder.encode_image(photos[:2])[:, :16] > 0, axis=1)).all()


def test_a_bad_photo_is_named(embedder, photos):
    with pytest.raises(RecipeError, match=r"images\[1\] .*recipes.json.*not an image"):
        embedder.encode_image([photos[0], EXAMPLES, photos[1]])


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
def test_pickle_and_fork(embedder, photos):
    expected = embedder.encode_image(photos[0])
    assert np.allclose(pickle.loads(pickle.dumps(embedder)).encode_image(photos[0]), expected)
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe()
    context.Process(target=lambda: sender.send(embedder.encode_image(photos[0])), daemon=True).start()
    assert receiver.poll(60)
    assert np.allclose(receiver.recv(), expected)


@pytest.mark.cuda
def test_cuda_agrees_with_the_cpu(embedder, bundle, siglip, photos):
    found = RecipeEmbedder(bundle, device="cuda", backbone=siglip).encode_image(photos)
    assert (found * embedder.encode_image(photos)).sum(1).min() > 0.99


def test_a_bundle_without_a_head_says_so(tiny_bundle, photos):
    with pytest.raises(RecipeError, match="has no photo head"):
        RecipeEmbedder(tiny_bundle).encode_image(photos[0])


def test_text_alone_needs_no_pillow_and_a_photo_names_the_extra(bundle):
    code = (
        "import sys; sys.modules['PIL'] = sys.modules['huggingface_hub'] = None; import recipe_embed;"
        f"e = recipe_embed.RecipeEmbedder({str(bundle)!r}); print(e.encode_query('soup').ndim); e.encode_image(b'')"
    )
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert result.stdout == "1\n"
    assert 'pip install ".[photo]"' in result.stderr


def test_the_backbone_is_checked(bundle, siglip, photos, tmp_path, monkeypatch):
    monkeypatch.delenv(FOLDER_VARIABLE, raising=False)
    with pytest.raises(RecipeError, match="not from the hub"):
        RecipeEmbedder(bundle).encode_image(photos[0])
    monkeypatch.setenv(FOLDER_VARIABLE, str(tmp_path))
    embedder, data = RecipeEmbedder(bundle), (siglip / BACKBONE_WEIGHTS).read_bytes()
    with pytest.raises(RecipeError, match="cannot read"):
        embedder.encode_image(photos[0])
    (tmp_path / BACKBONE_WEIGHTS).write_bytes(data[:-1] + bytes([data[-1] ^ 1]))
    with pytest.raises(RecipeError, match="damaged or another model"):
        embedder.encode_image(photos[0])
    (tmp_path / BACKBONE_WEIGHTS).write_bytes(data)
    assert embedder.encode_image(photos[0]).shape == (embedder.dim,)


def test_the_backbone_loads_through_the_hub_caches_links(embedder, bundle, siglip, photos, tmp_path, monkeypatch):
    tower, checksum = read_origin(bundle / PHOTO_HEAD)
    backbone = replace(tower.backbone, repository="tests/siglip", revision="a" * 40)
    grids = {name: grid for name, grid in load_file(bundle / PHOTO_HEAD).items() if name.startswith("grids.")}
    save_head(load_head(bundle / PHOTO_HEAD), replace(tower, backbone=backbone), grids, checksum, tmp_path / PHOTO_HEAD)
    snapshot = tmp_path / "models--tests--siglip" / "snapshots" / backbone.revision
    snapshot.mkdir(parents=True)
    (snapshot / BACKBONE_WEIGHTS).symlink_to(shutil.copy(siglip / BACKBONE_WEIGHTS, tmp_path / backbone.sha256))
    monkeypatch.delenv(FOLDER_VARIABLE, raising=False)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    from_hub = with_head(bundle, tmp_path, tmp_path / "bundle")
    found = RecipeEmbedder(from_hub, device="cpu").encode_image(photos[0])
    assert np.allclose(found, embedder.encode_image(photos[0]), atol=1e-5)
    (snapshot / BACKBONE_WEIGHTS).unlink()
    with pytest.raises(RecipeError, match=rf"(?s)the hub did not give it.*{FOLDER_VARIABLE}"):
        RecipeEmbedder(from_hub).encode_image(photos[0])


def test_the_exporter_rebuilds_the_photo_files_from_the_bundle_alone(bundle, tmp_path, monkeypatch):
    monkeypatch.setattr("export.to_onnx.trace", lambda model: {})  # the text graphs are slow, and tested elsewhere
    build(bundle, tmp_path / "again")
    before, after = ({p.name: file_checksum(p) for p in f.glob("photo.*")} for f in (bundle, tmp_path / "again"))
    assert before == after
    assert len(after) == 5


def test_a_head_for_other_text_weights_is_refused(bundle, tmp_path):
    (tmp_path / WEIGHTS).write_bytes(b"other")
    with pytest.raises(RecipeError, match="trained for other text weights"):
        add_photo_graphs(bundle, tmp_path)


def test_evaluate(run, bundle, tmp_path, capsys):
    run("evaluate", bundle, "--histogram", tmp_path / "ranks.png")
    rows = [line for line in capsys.readouterr().out.splitlines() if line.startswith("|")]
    assert len(rows) == 2 + 4 + 6
    assert Image.open(tmp_path / "ranks.png").format == "PNG"


def test_features_are_computed_once(siglip, photos, tmp_path):
    files = [pair.photos[0] for pair in read_pairs(photos[0].parent / "pairs.json")]
    first = Siglip(siglip, tmp_path)
    expected = first.photos(files), first.captions(["Soup", "Stew"])
    second = Siglip(siglip, tmp_path)
    second._model = None
    assert torch.equal(second.photos(files[::-1]), expected[0].flip(0))
    assert torch.equal(second.captions(["stew"]), expected[1][1:])


def test_captions_give_the_title_the_main_foods_and_the_ending():
    recipe = Recipe(
        title="Soup", ingredients=["1 l water", "10 g dill", "500 g leeks"], steps=["Stir. " * 40, "Serve."]
    )
    assert captions(featurise(recipe)) == ["Soup", "Soup, made with leeks, dill", "Soup. " + "Stir. " * 31 + "Serve."]
    assert captions(featurise(Recipe(title="Soup"))) == ["Soup", "", ""]


def test_stand_ins_are_capped_seeded_and_prefer_cached_captions():
    recipes = [featurise(Recipe(title=f"dish {number % 50}")) for number in range(100)]
    chosen = choose_captions(recipes, {caption_key("dish 7")}, 5, 0)
    assert len({caption.text for caption in chosen}) == 5
    assert 7 in {caption.row % 50 for caption in chosen}
    assert chosen == choose_captions(recipes, {caption_key("dish 7")}, 5, 0) != choose_captions(recipes, (), 5, 1)
    assert len(choose_captions(recipes, (), 500, 0)) == 50


def test_held_out_recipes_are_not_trained_on(photos):
    pairs = read_pairs(photos[0].parent / "pairs.json")
    paired, unpaired = _training_recipes([*pairs, Pair(Recipe(title="Toast"), (), "train")], [EXAMPLES])
    assert paired == pairs[:TRAINING]
    assert [recipe.title for recipe in unpaired] == ["Toast", *(recipe["title"] for recipe in RECIPES[:TRAINING])]


@pytest.mark.parametrize("loss", ["contrastive", "hinge"])
def test_stand_ins_teach_dishes_that_have_no_photo(loss):
    torch.manual_seed(0)
    recipes, looks, gap = torch.nn.functional.normalize(torch.randn(60, 24)), torch.randn(60, 40), torch.randn(40)
    photos = Examples(looks[:30] + gap, torch.arange(30))
    stand_ins = Examples(centred(looks - gap, torch.zeros(60)), torch.arange(60))

    def recall(stand_ins):
        head = fit_head(recipes, photos, stand_ins, HeadSettings(loss, steps=80, rate=0.01))
        return ((head(looks[30:] + gap) @ recipes[30:].T).argmax(1) == torch.arange(30)).float().mean()

    assert recall(stand_ins) > 0.6 > 0.3 > recall(Examples(looks[:0], torch.arange(0)))


def test_a_look_learns_from_words_what_the_text_vector_does_not_say():
    torch.manual_seed(0)
    recipes, words = torch.ones(260, 4) / 2, torch.randint(1, 20, (260, 3))
    bags = WordBags(words.flatten(), torch.ones(words.numel()), torch.ones_like(words))
    features = (torch.randn(20, 3, 24)[words, torch.arange(3)]).sum(1)
    look, unseen = Look(20, 16, 16, 16, 4, 4), torch.arange(200, 260)
    photos, none = Examples(features[:200], torch.arange(200)), Examples(features[:0], torch.arange(0))
    head = fit_head(recipes, photos, none, HeadSettings(steps=150, look_dim=16, look_rate=0.01), (look, bags))
    vectors = look.eval().plain(bags.some(unseen).summed(look.words), recipes[unseen])
    assert ((head(features[unseen]) @ vectors.T).argmax(1) == torch.arange(60)).float().mean() > 0.7


@torch.no_grad()
def test_a_dot_product_takes_away_the_hubness_of_both_sides():
    torch.manual_seed(0)
    look, head, common = Look(2, 2, 2, 24, 8, 2).eval(), PhotoHead(32, 32), torch.randn(32)
    shares = torch.rand(400, 1)  # of a direction that all have, which makes a hub
    recipes = torch.nn.functional.normalize(look.off_axes(torch.randn(400, 32) + 2 * shares * common))
    features, head.linear.weight.data = torch.randn(400, 32) + 2 * shares * common, torch.eye(32)
    photos = photo_vectors(head, look, features)
    with torch.enable_grad():
        fit_recipe_hubness(look, recipes[:300], photos[:300], 50)
        fit_photo_hubness(head, look, recipes[:300], photos[:300], 50)
    of_recipes, of_photos = look.hubness(recipes), head.hubness(photos)
    for hubness in (of_recipes, of_photos):
        assert torch.corrcoef(torch.cat([hubness, shares], 1)[300:].T)[0, 1] > 0.5
    look.plain = lambda bags, text: recipes
    expected = photos @ recipes.T - 0.8 * (of_photos + of_recipes.T)
    torch.testing.assert_close(head(features) @ look(None, None).T, expected, atol=1e-4, rtol=0)


def test_joint_training_lowers_both_of_the_papers_losses(tiny_bundle):
    checkpoint, examples = Checkpoint.load(tiny_bundle), list(map(example, read_recipes(EXAMPLES)))
    torch.manual_seed(0)
    features, settings = torch.randn(6, 16), HeadSettings(steps=60, rate=4e-3)
    before = joint_losses(checkpoint.encoder(), new_head(features, checkpoint.model.dims.dim), features, examples)
    head = train_jointly(checkpoint, features, examples[:6], examples[6:], settings)
    after = joint_losses(checkpoint.encoder(), head, features, examples)
    assert after["pair"] < before["pair"]
    assert after["parts"] < before["parts"]


def test_the_joint_command_writes_new_text_weights_and_their_head(run, tiny_bundle, tmp_path):
    run("fit", tiny_bundle, "-o", tmp_path / "out", "--joint", "--steps", 2, "--batch", 8, "--recipes", EXAMPLES)
    checksum = file_checksum(tmp_path / "out" / WEIGHTS)
    assert read_origin(tmp_path / "out" / PHOTO_HEAD)[1] == checksum != file_checksum(tiny_bundle / WEIGHTS)


def test_pairs_from_a_spreadsheet_with_photos_in_a_folder_and_a_tar(tmp_path):
    (tmp_path / "pics").mkdir()
    (tmp_path / "pics" / "a.jpg").write_bytes(b"first")
    with tarfile.open(tmp_path / "more.tar", "w") as tar:
        member = tarfile.TarInfo("./b.jpg")
        member.size = 6
        tar.addfile(member, io.BytesIO(b"second"))
    (path := tmp_path / "pairs.csv").write_text("Title;Photo;Split\nSoup;pics\\a.jpg;\nStew;b.jpg;Test\nPie;;train\n")
    found = [(pair.recipe.title, [photo.read() for photo in pair.photos], pair.split) for pair in read_pairs(path)]
    assert found == [("Soup", [b"first"], "train"), ("Stew", [b"second"], "test"), ("Pie", [], "train")]
    for row, message in (("c.jpg,", "row 2.*'c.jpg' is not in"), ("b.jpg,tset", "split"), (",", "no recipe has")):
        path.write_text(f"title,photo,split\nSoup,{row}\n")
        with pytest.raises(RecipeError, match=message):
            read_pairs(path)


def test_pairs_in_recipe1ms_layout(tmp_path):
    layer1 = [
        {"id": id, "title": "Soup", "ingredients": [{"text": "1 leek"}], "partition": split}
        for id, split in (("00aa", "val"), ("00bb", "train"))
    ]
    (tmp_path / "layer1.json").write_text(json.dumps(layer1))
    (tmp_path / "layer2.json").write_text(json.dumps([{"id": "00aa", "images": [{"id": "3e233001e2.jpg"}]}]))
    (tmp_path / "val/3/e/2/3").mkdir(parents=True)
    (tmp_path / "val/3/e/2/3/3e233001e2.jpg").write_bytes(b"photo")
    found = [([photo.read() for photo in pair.photos], pair.split) for pair in read_pairs(tmp_path)]
    assert found == [([b"photo"], "val"), ([], "train")]
