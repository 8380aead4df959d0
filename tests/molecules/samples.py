"""Molecules for the tests, and other ways to spell them."""

import random

from rdkit import Chem

# No two are the same, and neighbours differ as little as they can.
DISTINCT = """
    C O [CH3] [CH3+] [CH3-] [CH2] [13CH4] [14CH4] [2H]C [H][H] [H+] [Na+].[Cl-] [Na].[Cl] [Na+].[Na+].[Cl-] *C
    CCO COC C=CO CC=O C1CCCCC1 C1CC1.C1CC1 c1ccccc1 C1CCC2CCCCC2C1 C1CCC(C1)C1CCCC1 Oc1ccccn1 O=c1cccc[nH]1
    CC(N)C(=O)O C[C@H](N)C(=O)O C[C@@H](N)C(=O)O C[C@H]([2H])O C[C@@H]([2H])O C[S@](=O)CC C[S@@](=O)CC
    CC=CC C/C=C/C C/C=C\\C [H]/N=C(C)/CC [H]/N=C(C)\\CC N=C(C)CC C1CCC/C=C/CC1 C1CCC/C=C\\CC1
    CC1CCC(C)CC1 C[C@H]1CC[C@H](C)CC1 C[C@H]1CC[C@@H](C)CC1 C1CC[C@H]2CCCC[C@H]2C1 C1CC[C@H]2CCCC[C@@H]2C1
    OC[C@H](O)[C@H](O)[C@H](O)CO OC[C@H](O)[C@@H](O)[C@H](O)CO OC[C@H](O)C(O)[C@H](O)CO
    C[C@H](O)C(=CCl)[C@H](C)O C[C@H](O)/C(=C/Cl)[C@@H](C)O C[C@H](O)/C(=C\\Cl)[C@@H](C)O
    [Fe]->[Co] [Fe]<-[Co] [Fe][Co] N->[Pt](Cl)Cl N[Pt](Cl)Cl Cl[Pt@SP1](Cl)(N)N Cl[Pt@SP2](Cl)(N)N
    C[N+](=O)[O-] c1ccccc1C(=O)NC1CC1 CC(C)Cc1ccc(cc1)C(C)C(=O)O Cn1cnc2c1c(=O)n(C)c(=O)n2C
""".split()  # noqa: SIM905
RINGS = "c1ccccc1", "C1CC1", "C1CCC1", "c1ccncc1", "C1CCOC1", "c1ccsc1", "C1CCCCC1", "C1CCNCC1", "C1CCCC1", ""
SERIES = ["C" * length + head + ring for ring in RINGS for length in range(1, 5) for head in "ONS"]


def respell(smiles, seed):
    """With atoms in another order, and perhaps with atom maps, hydrogen atoms, brackets or Kekulé bonds."""
    rng, molecule = random.Random(seed), Chem.MolFromSmiles(smiles)
    if rng.random() < 0.4 and "@SP" not in smiles:
        molecule = Chem.AddHs(molecule)
    order = rng.sample(range(molecule.GetNumAtoms()), molecule.GetNumAtoms())
    molecule = Chem.RenumberAtoms(molecule, order)
    if rng.random() < 0.5:
        for atom, number in zip(molecule.GetAtoms(), order, strict=True):
            atom.SetAtomMapNum(number + 1)
    style = {name: rng.random() < 0.5 for name in ("kekuleSmiles", "allHsExplicit")}
    return Chem.MolToSmiles(molecule, canonical=False, **style)
